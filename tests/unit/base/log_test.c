#include "tests/unit/support/unit.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum { LINES = 100000, MEGABYTE = 1 << 20 };

struct reader {
    int fd;
    struct text text;
};

static void *read_to_end(void *argument)
{
    struct reader *reader = argument;
    char block[4096];
    for (ssize_t size; (size = read(reader->fd, block, sizeof block)) > 0;)
        text_add(&reader->text, (struct slice){block, (size_t)size});
    return NULL;
}

/* Nobody reads until all the lines are logged. */
static struct text log_into_pipe(void)
{
    int ends[2], original = dup(STDERR_FILENO);
    assert_int_equal(pipe(ends), 0);
    dup2(ends[1], STDERR_FILENO);
    close(ends[1]);
    log_begin_run();
    for (int i = 0; i < LINES; i++)
        log_line(i % 2 ? LOG_LEVEL_ERROR : LOG_LEVEL_INFO, "line %d", i);

    struct reader reader = {.fd = ends[0]};
    pthread_t thread;
    pthread_create(&thread, NULL, read_to_end, &reader);
    log_flush(NEVER);
    log_end_run();
    dup2(original, STDERR_FILENO);
    pthread_join(thread, NULL);
    close(original);
    close(ends[0]);
    return reader.text;
}

TEST(each_line_for_a_stalled_reader_is_written_in_order_or_counted)
{
    TEXT(output);
    output = log_into_pipe();
    assert_in_range(output.size, MEGABYTE, 3 * MEGABYTE);

    long written = 0, dropped = 0, last = -1;
    for (char *rest = output.data, *line; *(line = strsep(&rest, "\n"));) {
        const char *message = strstr(line, "warning: ");
        if (message) {
            dropped += strtol(message + strlen("warning: "), NULL, 10);
            continue;
        }
        long number = strtol(strrchr(line, ' '), NULL, 10);
        assert_true(number > last);
        last = number;
        written++;
    }
    assert_true(dropped > 0);
    assert_int_equal(written + dropped, LINES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_line_for_a_stalled_reader_is_written_in_order_or_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
