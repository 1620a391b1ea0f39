#include "load/admin/server.h"

#include "base/log.h"
#include "base/memory.h"
#include "http/h1/h1.h"
#include "load/admin/routes.h"
#include "metrics/metric.h"
#include "net/listening.h"
#include "net/socket_open.h"
#include "sched/scope.h"

#include <unistd.h>

#define TOKEN_VARIABLE "WEFT_ADMIN_TOKEN"
#define EXCHANGE_NS (20 * SECOND) /* with the wait for its first byte */
#define ACCEPT_PAUSE_NS (50 * MILLISECOND)

enum { CLIENT_LIMIT = 32, BODY_LIMIT = 256 };

struct acceptor {
    struct load_admin *admin;
    int fd;
};

struct admin_client {
    struct load_admin *admin;
    struct socket socket;
    struct scope *scope; /* NULL if this place is free */
    uint64_t since_ns;   /* when its exchange began */
};

struct load_admin {
    struct listening sockets;
    struct admin_access access;
    struct phase_runner *runner;
    struct acceptor acceptors[ADDRESS_LIST_LIMIT];
    struct admin_client clients[CLIENT_LIMIT];
    struct condition vacancy;
};

struct load_admin *load_admin_open(const struct location *address, struct problem *problem)
{
    struct load_admin *admin = must(calloc(1, sizeof *admin));
    if (listening_open(&admin->sockets, address, 0, problem) < 0) {
        free(admin);
        return NULL;
    }
    struct slice token = slice_trim(slice_of(getenv(TOKEN_VARIABLE) ?: ""));
    admin->access = admin_access_for(address, token);
    log_info("admin on %s", location_format(&admin->sockets.bound).text);
    if (!admin->access.is_local && admin->access.token.size == 0)
        log_warning("the admin port is not on loopback, so /controls needs " TOKEN_VARIABLE);
    return admin;
}

void load_admin_close(struct load_admin *admin)
{
    if (admin)
        listening_close(&admin->sockets);
    free(admin);
}

static int read_request(struct http_channel *channel, struct http_head *request, struct text *body)
{
    TRY(http_read_head(channel, request, NEVER));
    if (http_expects_continue(request))
        TRY(http_write_head(channel, &(struct http_head){.status = 100}));
    struct slice piece;
    ssize_t size;
    while ((size = http_read_body(channel, &piece, NEVER)) > 0) {
        if (body->size + piece.size > BODY_LIMIT)
            return -EMSGSIZE;
        text_add(body, piece);
    }
    return body->failed ? -ENOMEM : (int)size;
}

static int write_reply(struct http_channel *channel, const struct admin_reply *reply, bool closes)
{
    if (reply->body.failed)
        return -ENOMEM;
    struct http_head head = {.status = reply->status, .fields = reply->fields, .closes = closes};
    http_head_set_length(&head, reply->body.size);
    TRY(http_write_head(channel, &head));
    TRY(http_write_body(channel, text_slice(&reply->body)));
    return http_write_end(channel, NULL);
}

static int exchange(struct load_admin *admin, struct h1 *h1, struct http_head *request)
{
    SCOPE(admin_exchange, SCOPE_FAIL_FAST, fiber_after(EXCHANGE_NS));
    TEXT(body);
    ADMIN_REPLY(reply, h1->channel.arena);
    int error = read_request(&h1->channel, request, &body);
    if (error == 0)
        admin_reply_to(&reply, request, text_slice(&body), &admin->access, admin->runner);
    else if (error == -EMSGSIZE)
        admin_reply_say(&reply, 413, "The body is too long to be a number.");
    else if (error != -ERROR_CLOSED && h1_has_begun(h1) && scope_check() == 0)
        admin_reply_say(&reply, 400, error_text(error));
    else
        return error;
    return write_reply(&h1->channel, &reply, error < 0);
}

static int serve_client(void *argument)
{
    struct admin_client *client = argument;
    enum stream_ending ending;
    for (bool goes_on = true; goes_on; client->since_ns = fiber_now()) {
        struct arena arena = {0};
        struct http_head request = {0}; /* the codec looks at it until the exchange is concluded */
        struct h1 h1;
        h1_init(&h1, H1_SERVER, &client->socket.stream, &arena);
        int error = exchange(client->admin, &h1, &request);
        goes_on = error == 0 && h1_finish(&h1) && fiber_safepoint() == 0;
        ending = error == 0 ? h1_ending(&h1) : STREAM_FINISH;
        arena_release(&arena);
    }
    stream_close(&client->socket.stream, ending);
    client->scope = NULL;
    condition_broadcast(&client->admin->vacancy);
    return 0;
}

/* The client that has been quiet for longest gives way, so idle ones cannot shut others out.
 * Returns NULL if cancelled. */
static struct admin_client *await_place(struct load_admin *admin)
{
    for (;;) {
        struct admin_client *oldest = admin->clients;
        for (struct admin_client *client = oldest; client < admin->clients + CLIENT_LIMIT;
             client++) {
            if (!client->scope)
                return client;
            if (client->since_ns < oldest->since_ns)
                oldest = client;
        }
        scope_cancel(oldest->scope, CANCEL_REQUESTED);
        if (condition_wait(&admin->vacancy, "a place on the admin port", NEVER) < 0)
            return NULL;
    }
}

static void admit(struct load_admin *admin, int fd)
{
    struct admin_client *client = await_place(admin);
    if (!client) {
        close(fd);
        return;
    }
    *client = (struct admin_client){.admin = admin, .since_ns = fiber_now()};
    socket_adopt(&client->socket, fd);
    if (scope_spawn(scope_current(), "admin client", serve_client, client, &client->scope) < 0)
        stream_close(&client->socket.stream, STREAM_DROP);
}

static int accept_clients(void *argument)
{
    const struct acceptor *acceptor = argument;
    while (scope_check() == 0) {
        int fd = socket_accept(acceptor->fd, &(struct address){0});
        if (fd >= 0)
            admit(acceptor->admin, fd);
        else /* The run may have taken every descriptor. */
            IGNORE(fiber_sleep_until(fiber_after(ACCEPT_PAUSE_NS)));
    }
    return 0;
}

static int accept_on_all(struct load_admin *admin)
{
    SCOPE(admin_port, SCOPE_SUPERVISE, NEVER);
    for (unsigned i = 0; i < admin->sockets.count; i++) {
        admin->acceptors[i] = (struct acceptor){admin, admin->sockets.fds[i]};
        TRY(scope_spawn(&admin_port, "accept", accept_clients, &admin->acceptors[i], NULL));
    }
    IGNORE(scope_join(&admin_port));
    return 0;
}

int load_admin_serve(struct load_admin *admin, struct phase_runner *runner)
{
    admin->runner = runner;
    struct metric *build_info = METRIC_OPEN(METRIC_BUILD_INFO, WEFT_VERSION, io_backend());
    metric_set(build_info, 1);
    int result = accept_on_all(admin);
    metric_close(build_info);
    return result;
}
