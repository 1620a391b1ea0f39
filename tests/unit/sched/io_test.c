/* What both back ends must do alike. WEFT_IO chooses the one under test. */
#include "tests/unit/support/fibers.h"

#include "sched/io.h"

#include <poll.h>
#include <stdio.h>
#include <unistd.h>

static void open_pair(int ends[2])
{
    assert_ok(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
}

static void close_pair(const int ends[2])
{
    close(ends[0]);
    close(ends[1]);
}

static void assert_waits(struct io_op *op)
{
    assert_int_equal(io_wait(op, fiber_after(MILLISECOND)), -ETIME);
}

static int result_of(struct io_op *op)
{
    assert_ok(io_wait(op, NEVER));
    buffer_give(&op->buffer);
    return op->result;
}

FIBER_TEST(a_half_close_ends_no_wait_for_room)
{
    int ends[2];
    char block[4096] = {0};
    struct io_op sending = {0}, watching = {0}, cancelled = {0};
    open_pair(ends);
    while (send(ends[0], block, sizeof block, MSG_DONTWAIT) > 0) {
    }
    assert_ok(shutdown(ends[1], SHUT_WR));
    io_start_send(&sending, ends[0], SLICE("out"));
    io_start_poll(&watching, ends[0], POLLOUT);
    io_start_send(&cancelled, ends[0], SLICE("never"));
    for (int i = 0; i < 5; i++)
        assert_waits(&watching);
    io_abort(&cancelled);
    assert_int_equal(cancelled.result, -ECANCELED);

    while (recv(ends[1], block, sizeof block, MSG_DONTWAIT) > 0) {
    }
    assert_int_equal(result_of(&watching), POLLOUT);
    assert_int_equal(result_of(&sending), 3);
    close_pair(ends);
}

FIBER_TEST(ops_on_one_descriptor_complete_each_by_itself)
{
    int ends[2];
    char block[4096] = {0};
    struct io_op receiving = {0}, sending = {0}, watching = {0}, cancelled = {0};
    open_pair(ends);
    while (send(ends[0], block, sizeof block, MSG_DONTWAIT) > 0) {
    }
    io_start_recv(&receiving, ends[0], IO_EXPECT_READY);
    io_start_send(&sending, ends[0], SLICE("out"));
    io_start_poll(&watching, ends[0], POLLRDHUP);
    io_start_poll(&cancelled, ends[0], POLLIN);
    assert_waits(&cancelled);
    io_abort(&cancelled);
    assert_int_equal(cancelled.result, -ECANCELED);

    assert_int_equal(write(ends[1], "in", 2), 2);
    assert_int_equal(result_of(&receiving), 2);
    assert_waits(&sending);
    while (recv(ends[1], block, sizeof block, MSG_DONTWAIT) > 0) {
    }
    assert_int_equal(result_of(&sending), 3);
    assert_waits(&watching);
    assert_ok(shutdown(ends[1], SHUT_WR));
    assert_true(result_of(&watching) & POLLRDHUP);
    close_pair(ends);
}

FIBER_TEST(a_reused_descriptor_hears_nothing_of_its_former_socket)
{
    int former[2], latter[2];
    open_pair(former);
    open_pair(latter);
    int kept_open = dup(former[0]);
    assert_int_equal(io_poll(former[0], POLLIN, fiber_after(MILLISECOND)), -ETIME);
    assert_int_equal(dup2(latter[0], former[0]), former[0]);

    struct io_op watching = {0};
    io_start_poll(&watching, former[0], POLLIN);
    assert_int_equal(write(former[1], "x", 1), 1);
    assert_waits(&watching);
    assert_int_equal(write(latter[1], "x", 1), 1);
    assert_true(result_of(&watching) & POLLIN);
    close(kept_open);
    close_pair(former);
    close_pair(latter);
}

static int connect_late(void *listener)
{
    struct sockaddr_storage address;
    socklen_t size = sizeof address;
    assert_ok(fiber_sleep_until(fiber_after(MILLISECOND)));
    assert_ok(getsockname(*(int *)listener, (struct sockaddr *)&address, &size));
    int client = socket(AF_UNIX, SOCK_STREAM, 0);
    assert_ok(connect(client, (struct sockaddr *)&address, size));
    return close(client);
}

FIBER_TEST(a_non_blocking_listener_is_waited_on)
{
    /* Given no name, the kernel makes one up. */
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    assert_ok(bind(listener, &(struct sockaddr){.sa_family = AF_UNIX}, sizeof(sa_family_t)));
    assert_ok(listen(listener, 1));
    spawn(connect_late, &listener);
    assert_ok(close(io_accept(listener, NULL, NULL)));
    close(listener);
}

FIBER_TEST(a_plain_file_is_always_ready)
{
    FILE *file = tmpfile();
    assert_true(io_poll(fileno(file), POLLIN, NEVER) == POLLIN);
    fclose(file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ops_on_one_descriptor_complete_each_by_itself),
        cmocka_unit_test(a_half_close_ends_no_wait_for_room),
        cmocka_unit_test(a_reused_descriptor_hears_nothing_of_its_former_socket),
        cmocka_unit_test(a_non_blocking_listener_is_waited_on),
        cmocka_unit_test(a_plain_file_is_always_ready),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
