/* The yardstick: a program on io_uring that looks at no byte, and keeps no timer or metric.
 *
 *     bench_relay PORT answer SIZE    answers every read with a body of that size
 *     bench_relay PORT to PORT        joins each client to a connection of its own
 *     bench_relay PORT ask COUNT      asks on that many connections for a second; prints how often
 */
#include "base/clock.h"

#include <err.h>
#include <liburing.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { CAPACITY = 16 << 10 };

/* One direction: it reads `from`, writes `to`, and starts again. */
struct flow {
    int from, to;
    bool is_sending;
    char bytes[CAPACITY];
};

static struct io_uring ring;
static char *answer;
static size_t answer_size, read_count;

static void *checked(void *allocation)
{
    if (!allocation)
        err(1, "no memory");
    return allocation;
}

static struct io_uring_sqe *entry_for(struct flow *flow)
{
    if (io_uring_sq_space_left(&ring) == 0)
        io_uring_submit(&ring);
    struct io_uring_sqe *entry = checked(io_uring_get_sqe(&ring));
    io_uring_sqe_set_data(entry, flow);
    return entry;
}

static void await_bytes(struct flow *flow)
{
    struct io_uring_sqe *entry = entry_for(flow);
    io_uring_prep_recv(entry, flow->from, flow->bytes, CAPACITY, 0);
    entry->ioprio |= IORING_RECVSEND_POLL_FIRST;
    flow->is_sending = false;
}

static struct flow *make_flow(int from, int to)
{
    struct flow *flow = checked(malloc(sizeof *flow));
    flow->from = from;
    flow->to = to == from ? from : dup(to);
    flow->is_sending = false;
    return flow;
}

static void advance(struct flow *flow, int result)
{
    if (result <= 0) {
        shutdown(flow->to, SHUT_RDWR);
        if (flow->to != flow->from)
            close(flow->to);
        close(flow->from);
        free(flow);
    } else if (flow->is_sending) {
        await_bytes(flow);
    } else {
        io_uring_prep_send(entry_for(flow), flow->to, answer ? answer : flow->bytes,
                           answer ? answer_size : (size_t)result, MSG_WAITALL | MSG_NOSIGNAL);
        flow->is_sending = true;
        read_count++;
    }
}

static int open_socket(const char *port, bool listens)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)strtoul(port, NULL, 10)),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (listens ? bind(fd, (void *)&address, sizeof address) < 0 || listen(fd, UINT16_MAX) < 0
                : connect(fd, (void *)&address, sizeof address) < 0)
        err(1, "port %s", port);
    return fd;
}

static void welcome(int client, const char *upstream_port)
{
    int far = answer ? client : open_socket(upstream_port, false);
    await_bytes(make_flow(client, far));
    if (!answer)
        await_bytes(make_flow(far, client));
}

static void make_answer(int size)
{
    int length = asprintf(&answer,
                          "HTTP/1.1 200 OK\r\nDate: Tue, 01 Jan 2030 00:00:00 GMT\r\n"
                          "Content-Type: text/plain\r\nContent-Length: %d\r\n\r\n%*s",
                          size, size, "");
    if (length < 0)
        err(1, "no memory");
    answer_size = (size_t)length;
}

/* A client is a server that answers each response with a request, and speaks first. */
static void start_asking(const char *port, long connections)
{
    answer = checked(strdup("GET / HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n"));
    answer_size = strlen(answer);
    while (connections--) {
        int fd = open_socket(port, false);
        advance(make_flow(fd, fd), 1);
    }
    read_count = 0;
}

static void take_turn(const char *upstream_port)
{
    io_uring_submit_and_wait(&ring, 1);
    struct io_uring_cqe *done;
    unsigned head, seen = 0;
    io_uring_for_each_cqe(&ring, head, done) {
        if (done->user_data)
            advance(io_uring_cqe_get_data(done), done->res);
        else if (done->flags & IORING_CQE_F_MORE)
            welcome(done->res, upstream_port);
        else
            errx(1, "cannot accept any more");
        seen++;
    }
    io_uring_cq_advance(&ring, seen);
}

int main(int count, char **words)
{
    if (count != 4)
        errx(2, "give PORT answer SIZE, PORT to PORT, or PORT ask COUNT");
    if (io_uring_queue_init(8192, &ring, IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN))
        errx(1, "io_uring is not available");
    io_uring_register_ring_fd(&ring);

    if (strcmp(words[2], "ask") == 0) {
        start_asking(words[1], strtol(words[3], NULL, 10));
        for (uint64_t end_ns = clock_now() + SECOND; clock_now() < end_ns;)
            take_turn(NULL);
        printf("%zu\n", read_count);
        return 0;
    }
    if (strcmp(words[2], "answer") == 0)
        make_answer((int)strtol(words[3], NULL, 10));
    io_uring_prep_multishot_accept(entry_for(NULL), open_socket(words[1], true), NULL, NULL, 0);
    for (;;)
        take_turn(words[3]);
}
