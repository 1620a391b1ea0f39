/* Bursts of datagrams, with and without the kernel's help. */
#include "tests/unit/support/fibers.h"

#include "net/datagram.h"
#include "sched/io.h"

#include <poll.h>
#include <unistd.h>

static char slot[DATAGRAM_SLOT_SIZE];

/* The server is on a wildcard address, and the client asks for 127.0.0.7. */
static void open_pair(struct datagram_socket *client, struct datagram_socket *server)
{
    struct address address = {.v4.sin_family = AF_INET};
    int fd = socket(AF_INET, SOCK_DGRAM, 0);
    assert_int_equal(bind(fd, &address.any, address_size(&address)), 0);
    datagram_socket_init(server, fd);
    assert_true(address_parse(&address, "127.0.0.7", ntohs(server->local.v4.sin_port)));
    assert_ok(datagram_connect(client, NULL, &address));
}

/* Expects "abc", "def" and "g", however they are grouped. Returns their path. */
static struct datagram_path expect_three(const struct datagram_socket *socket)
{
    static const char *const expected[] = {"abc", "def", "g"};
    struct datagram_burst burst = {0};
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        if (burst.bytes.size == 0) {
            assert_int_equal(io_poll(socket->fd, POLLIN, NEVER), POLLIN);
            assert_int_equal(datagram_receive(socket, &burst, slot, 1), 1);
        }
        assert_true(slice_equals(datagram_burst_next(&burst), slice_of(expected[i])));
    }
    assert_int_equal(burst.bytes.size, 0);
    return burst.path;
}

static void exchange_bursts(struct datagram_socket *client, struct datagram_socket *server)
{
    struct datagram_burst burst = {.bytes = SLICE("abcdefg"), .segment_size = 3};
    assert_ok(datagram_send(client, &burst));
    burst = (struct datagram_burst){expect_three(server), SLICE("abcdefg"), 3};
    assert_int_equal(ntohl(burst.path.local.v4.sin_addr.s_addr), 0x7f000007);

    /* A connected socket takes nothing from another address. */
    assert_ok(datagram_send(server, &burst));
    expect_three(client);
    assert_int_equal(datagram_receive(client, &burst, slot, 1), 0);
    close(client->fd);
    close(server->fd);
}

FIBER_TEST(a_burst_arrives_as_its_datagrams)
{
    struct datagram_socket client, server;
    open_pair(&client, &server);
    exchange_bursts(&client, &server);
}

/* The kernel refuses GSO to a socket that sends no checksums. */
FIBER_TEST(a_burst_that_the_kernel_will_not_split_is_sent_singly)
{
    struct datagram_socket client, server;
    open_pair(&client, &server);
    assert_int_equal(setsockopt(server.fd, SOL_SOCKET, SO_NO_CHECK, &(int){1}, sizeof(int)), 0);
    client.has_gso = false;
    exchange_bursts(&client, &server);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_burst_arrives_as_its_datagrams),
        cmocka_unit_test(a_burst_that_the_kernel_will_not_split_is_sent_singly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
