/* What a socket's failure, or its closing, must not do. */
#include "tests/unit/support/sockets.h"

#include <poll.h>
#include <unistd.h>

FIBER_TEST(a_reset_that_a_send_has_met_does_not_pass_for_the_end)
{
    struct socket peer, ours;
    connect_pair("127.0.0.1", &peer, &ours);
    stream_close(&peer.stream, STREAM_RESET);
    assert_true(io_poll(ours.fd, POLLIN, NEVER) & POLLERR);
    assert_ok(stream_append(&ours.stream, SLICE("x")));
    assert_int_equal(stream_drain(&ours.stream), -ECONNRESET);
    assert_int_equal(stream_fill(&ours.stream, NEVER), -ECONNRESET);
    stream_close(&ours.stream, STREAM_DROP);
}

FIBER_TEST(an_end_before_a_failed_send_is_still_the_end)
{
    struct socket peer, ours;
    connect_pair("127.0.0.1", &peer, &ours);
    stream_close(&peer.stream, STREAM_FINISH);
    assert_true(io_poll(ours.fd, POLLIN, NEVER) & POLLIN);
    AWAIT(stream_write(&ours.stream, SLICE("x")) == -EPIPE);
    assert_int_equal(stream_fill(&ours.stream, NEVER), 0);
    stream_close(&ours.stream, STREAM_DROP);
}

FIBER_TEST(lost_output_ends_the_wait_for_an_answer)
{
    struct socket peer, ours;
    connect_pair("127.0.0.1", &peer, &ours);
    assert_int_equal(stream_fill(&ours.stream, fiber_after(MILLISECOND)), -ETIME);
    socket_fail(&ours, -ENOMEM);
    assert_int_equal(stream_fill(&ours.stream, NEVER), -ENOMEM);
    stream_close(&ours.stream, STREAM_DROP);
    stream_close(&peer.stream, STREAM_DROP);
}

FIBER_TEST(a_multishot_closed_at_once_takes_nothing_from_the_next_socket_with_its_number)
{
    struct socket peer, ours, sender, next;
    connect_pair("127.0.0.1", &peer, &ours);
    connect_pair("127.0.0.1", &sender, &next);
    ours.recv.reads_until_multishot = 1;
    ours.pace = SOCKET_NORMAL;
    assert_int_equal(stream_fill(&ours.stream, 0), -ETIME);
    stream_close(&ours.stream, STREAM_DROP);
    assert_int_equal(dup2(next.fd, ours.fd), ours.fd);

    assert_int_equal(write(sender.fd, "x", 1), 1);
    assert_ok(fiber_sleep_until(fiber_after(2 * MILLISECOND)));
    assert_int_equal(stream_fill(&next.stream, fiber_after(10 * SECOND)), 1);
    close(ours.fd);
    stream_close(&next.stream, STREAM_DROP);
    stream_close(&sender.stream, STREAM_DROP);
    stream_close(&peer.stream, STREAM_DROP);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reset_that_a_send_has_met_does_not_pass_for_the_end),
        cmocka_unit_test(an_end_before_a_failed_send_is_still_the_end),
        cmocka_unit_test(lost_output_ends_the_wait_for_an_answer),
        cmocka_unit_test(
            a_multishot_closed_at_once_takes_nothing_from_the_next_socket_with_its_number),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
