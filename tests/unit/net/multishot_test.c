#include "tests/unit/support/sockets.h"

#include "base/thread.h"

#include <unistd.h>

static void settle(void)
{
    assert_ok(fiber_sleep_until(fiber_after(2 * MILLISECOND)));
}

static void pass_one_byte(struct socket *from, struct socket *to)
{
    assert_ok(stream_append(&from->stream, SLICE("x")));
    assert_int_equal(stream_fill(&to->stream, NEVER), 1);
    stream_consume(&to->stream, 1);
}

/* On epoll there are no multishots, and all else in these tests still holds. */
static void connect_with_multishot(struct socket *peer, struct socket *ours)
{
    connect_pair("127.0.0.1", peer, ours);
    io_allow_multishot(&ours->recv);
    for (int i = 0; i < 5; i++)
        pass_one_byte(peer, ours);
    assert_int_equal(ours->recv.call.multishot != NULL, strcmp(io_backend(), "epoll") != 0);
}

FIBER_TEST(what_comes_between_reads_is_kept_in_order)
{
    struct socket peer, ours;
    connect_with_multishot(&peer, &ours);
    for (const char *letter = "abc"; *letter; letter++) {
        assert_ok(stream_append(&peer.stream, (struct slice){letter, 1}));
        settle();
    }
    stream_close(&peer.stream, STREAM_FINISH);
    await_input(&ours.stream, 3);
    assert_memory_equal(stream_input(&ours.stream).data, "abc", 3);
    assert_int_equal(stream_fill(&ours.stream, NEVER), 0);
    stream_close(&ours.stream, STREAM_DROP);
}

FIBER_TEST(a_reset_between_reads_does_not_pass_for_the_end)
{
    struct socket peer, ours;
    connect_with_multishot(&peer, &ours);
    stream_close(&peer.stream, STREAM_RESET);
    settle();
    assert_int_equal(stream_fill(&ours.stream, NEVER), -ECONNRESET);
    stream_close(&ours.stream, STREAM_DROP);
}

FIBER_TEST(a_sender_still_meets_back_pressure)
{
    static const char piece[64 << 10];
    struct socket peer, ours;
    connect_with_multishot(&peer, &ours);
    stream_set_write_timeout(&peer.stream, 100 * MILLISECOND);
    int result = 0;
    for (int i = 0; i < 1024 && result == 0; i++)
        result = stream_write(&peer.stream, (struct slice){piece, sizeof piece});
    assert_int_equal(result, -ETIME);
    stream_close(&peer.stream, STREAM_DROP);
    stream_close(&ours.stream, STREAM_DROP);
}

FIBER_TEST(closing_reaches_the_peer_with_or_without_a_pending_read)
{
    for (int pending = 0; pending < 2; pending++) {
        struct socket peer, ours;
        connect_with_multishot(&peer, &ours);
        if (pending)
            assert_int_equal(stream_fill(&ours.stream, fiber_after(MILLISECOND)), -ETIME);
        stream_close(&ours.stream, STREAM_DROP);
        assert_int_equal(stream_fill(&peer.stream, NEVER), 0);
        stream_close(&peer.stream, STREAM_DROP);
    }
}

FIBER_TEST(a_closed_multishot_leaves_the_bytes_in_the_kernel)
{
    struct socket peer, ours;
    connect_with_multishot(&peer, &ours);
    AWAIT(io_stop_multishot(&ours.recv));
    assert_ok(stream_append(&peer.stream, SLICE("y")));
    settle();
    char byte;
    assert_int_equal(read(ours.fd, &byte, 1), 1);
    stream_close(&peer.stream, STREAM_DROP);
    stream_close(&ours.stream, STREAM_DROP);
}

static int close_it(void *stream)
{
    stream_close(stream, STREAM_DROP);
    return 0;
}

RUNTIME_TEST(another_worker_can_close_a_detached_socket, .workers = 2)
{
    struct socket peer, ours;
    connect_with_multishot(&peer, &ours);
    io_detach(&ours.recv);
    SUPERVISOR(strands);
    assert_ok(supervisor_spawn(&strands, "close", close_it, &ours.stream, 1, PLACEMENT_PINNED));
    assert_ok(scope_join(&strands.scope));
    assert_int_equal(stream_fill(&peer.stream, NEVER), 0);
    stream_close(&peer.stream, STREAM_DROP);
}

static int count_moves_with_multishot(void *moves)
{
    struct socket peer, ours;
    connect_pair("127.0.0.1", &peer, &ours);
    io_allow_multishot(&ours.recv);
    for (int i = 0; i < 200; i++) {
        unsigned before = thread_index();
        pass_one_byte(&peer, &ours);
        *(int *)moves += i > 10 && thread_index() != before;
    }
    stream_close(&peer.stream, STREAM_DROP);
    stream_close(&ours.stream, STREAM_DROP);
    return 0;
}

RUNTIME_TEST(a_multishot_does_not_keep_its_strand_from_a_thief, .workers = 2,
             .stealing = STEALING_FORCED)
{
    int moves = 0;
    SUPERVISOR(strands);
    assert_ok(supervisor_spawn(&strands, "test", count_moves_with_multishot, &moves, 0,
                               PLACEMENT_STEALABLE));
    assert_ok(scope_join(&strands.scope));
    assert_true(moves > 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_comes_between_reads_is_kept_in_order),
        cmocka_unit_test(a_reset_between_reads_does_not_pass_for_the_end),
        cmocka_unit_test(a_sender_still_meets_back_pressure),
        cmocka_unit_test(closing_reaches_the_peer_with_or_without_a_pending_read),
        cmocka_unit_test(a_closed_multishot_leaves_the_bytes_in_the_kernel),
        cmocka_unit_test(another_worker_can_close_a_detached_socket),
        cmocka_unit_test(a_multishot_does_not_keep_its_strand_from_a_thief),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
