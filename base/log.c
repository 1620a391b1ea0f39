#include "base/log.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/log_queue.h"

#include <inttypes.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MESSAGE_LIMIT = 900,
    ESCAPE_SIZE = sizeof "\\x00" - 1,
    TIME_SIZE = sizeof "2000-01-01T00:00:00.000Z ",
    LINE_LIMIT = TIME_SIZE + MESSAGE_LIMIT * ESCAPE_SIZE + 32,
};

#define ERROR_PATIENCE_NS (50 * MILLISECOND)

static atomic_bool view_is_shown, shows_times, queues;

void log_set_view_shown(bool shown)
{
    view_is_shown = shown;
}

/* In UTC, as the access log has it. */
static size_t put_time(char line[static TIME_SIZE])
{
    struct timespec now;
    struct tm parts;
    clock_gettime(CLOCK_REALTIME, &now);
    size_t size = strftime(line, TIME_SIZE, "%FT%T", gmtime_r(&now.tv_sec, &parts));
    return size + (size_t)snprintf(line + size, TIME_SIZE - size, ".%03uZ ",
                                   (unsigned)((uint64_t)now.tv_nsec / MILLISECOND % 1000));
}

static struct slice compose(char line[static LINE_LIMIT], enum log_level level, const char *message)
{
    static const char *const prefixes[] = {"weft: ", "weft: warning: ", "weft: error: "};
    char *end = line;
    if (view_is_shown)
        end = stpcpy(end, LOG_ERASE_VIEW);
    else if (shows_times)
        end += put_time(end);
    end = stpcpy(end, prefixes[level]);
    for (const unsigned char *at = (const unsigned char *)message; *at; at++) {
        if (*at < ' ' || *at == 0x7f)
            end += snprintf(end, ESCAPE_SIZE + 1, "\\x%02x", *at);
        else
            *end++ = (char)*at;
    }
    *end++ = '\n';
    return (struct slice){line, (size_t)(end - line)};
}

void log_text(struct slice text)
{
    if (queues || !log_queue_is_empty())
        log_queue_add(text);
    else
        log_write_directly(text);
}

bool log_keeps_up(void)
{
    return log_queue_is_empty() &&
           poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, 0) > 0;
}

void log_line(enum log_level level, const char *format, ...)
{
    char message[MESSAGE_LIMIT], line[LINE_LIMIT];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    /* An error may be the last thing that the process says. */
    bool waits = level == LOG_LEVEL_ERROR && log_keeps_up();
    log_text(compose(line, level, message));
    if (waits)
        log_queue_flush(ERROR_PATIENCE_NS);
}

static void report_dropped(uint64_t count)
{
    char message[MESSAGE_LIMIT], line[LINE_LIMIT];
    snprintf(message, sizeof message, "%" PRIu64 " %s dropped: standard error did not keep up",
             count, count == 1 ? "line was" : "lines were");
    log_write_directly(compose(line, LOG_LEVEL_WARNING, message));
}

/* The variable is inherited, so it counts only if it names this very stream (systemd.exec(5)). */
static bool is_journal(const struct stat *status)
{
    char identity[48];
    snprintf(identity, sizeof identity, "%ju:%ju", (uintmax_t)status->st_dev,
             (uintmax_t)status->st_ino);
    const char *journal = getenv("JOURNAL_STREAM");
    return journal && strcmp(journal, identity) == 0;
}

/* A file has no reader to wait for, and what is written to it at once outlives a crash. */
void log_begin_run(void)
{
    struct stat status;
    if (fstat(STDERR_FILENO, &status) < 0)
        return;
    shows_times = !is_journal(&status);
    if (S_ISREG(status.st_mode))
        return;
    int result = log_queue_start(report_dropped);
    queues = result == 0;
    if (result < 0)
        log_warning("a full standard error will stall workers: cannot start a thread: %s",
                    error_text(result));
}

void log_end_run(void)
{
    log_flush(SECOND);
    queues = shows_times = false;
}

void log_flush(uint64_t stall_limit_ns)
{
    log_queue_flush(stall_limit_ns);
}

bool log_limit_allows(struct log_limit *limit)
{
    uint64_t now_ns = clock_now();
    uint64_t next_ns = atomic_load_explicit(&limit->next_ns, memory_order_relaxed);
    return now_ns >= next_ns &&
           atomic_compare_exchange_strong(&limit->next_ns, &next_ns, now_ns + SECOND);
}
