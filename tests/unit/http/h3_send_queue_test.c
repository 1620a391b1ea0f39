#include "tests/unit/support/fibers.h"

#include "base/random.h"
#include "http/h3/send_queue.h"

enum { TOTAL_SIZE = 1 << 20, LARGEST_STEP = 3 * BUFFER_SMALL, MOST_RUNS = 4096 };

/* Each run that is not yet acknowledged must stay where it is, with its bytes. */
static void pass_through(struct slice bytes, uint64_t seed)
{
    static struct slice runs[MOST_RUNS];
    struct random random = {seed};
    struct send_queue queue = {0};
    size_t written = 0, acknowledged = 0, oldest = 0, newest = 0;
    while (acknowledged < bytes.size) {
        size_t size = 1 + random_next(&random) % LARGEST_STEP;
        uint64_t step = random_next(&random) % 4;
        if (step == 0) {
            struct slice piece = slice_first(slice_after(bytes, written), size);
            assert_ok(send_queue_append(&queue, piece));
            written += piece.size;
        } else if (step == 1 && oldest < newest) {
            struct slice part = slice_first(runs[oldest], size);
            assert_memory_equal(part.data, bytes.data + acknowledged, part.size);
            send_queue_acknowledge(&queue, part.size);
            acknowledged += part.size;
            runs[oldest] = slice_after(runs[oldest], part.size);
            oldest += runs[oldest].size == 0;
        } else if (queue.untaken > 0) {
            assert_true(newest < MOST_RUNS);
            runs[newest++] = send_queue_take(&queue);
        }
        assert_true(queue.buffer_count <= (written - acknowledged) / BUFFER_SMALL + 2);
    }
    assert_int_equal(queue.buffer_count, 0);
}

FIBER_TEST(bytes_stay_in_place_until_they_are_acknowledged)
{
    static char bytes[TOTAL_SIZE];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (char)(i % 251);
    for (uint64_t seed = 1; seed <= 20; seed++)
        pass_through((struct slice){bytes, sizeof bytes >> seed % 8}, seed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bytes_stay_in_place_until_they_are_acknowledged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
