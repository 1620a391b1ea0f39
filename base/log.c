#include "base/log.h"

#include "base/clock.h"

#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

enum { MESSAGE_LIMIT = 900, ESCAPE_SIZE = sizeof "\\x00" - 1 };

static atomic_bool view_is_shown;

void log_set_view_shown(bool shown)
{
    view_is_shown = shown;
}

void log_line(enum log_level level, const char *format, ...)
{
    static const char *const prefixes[] = {"weft: ", "weft: warning: ", "weft: error: "};
    char message[MESSAGE_LIMIT];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    char line[MESSAGE_LIMIT * ESCAPE_SIZE + 32];
    size_t size = (size_t)snprintf(line, sizeof line, "%s%s", view_is_shown ? LOG_ERASE_VIEW : "",
                                   prefixes[level]);
    for (const unsigned char *at = (const unsigned char *)message; *at; at++) {
        if (*at < ' ' || *at == 0x7f)
            size += (size_t)snprintf(line + size, ESCAPE_SIZE + 1, "\\x%02x", *at);
        else
            line[size++] = (char)*at;
    }
    line[size++] = '\n';
    IGNORE(write(STDERR_FILENO, line, size));
}

static bool would_block(void)
{
    return poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, 0) == 0;
}

bool log_limit_allows(struct log_limit *limit)
{
    uint64_t now_ns = clock_now();
    uint64_t next_ns = atomic_load_explicit(&limit->next_ns, memory_order_relaxed);
    return now_ns >= next_ns &&
           atomic_compare_exchange_strong(&limit->next_ns, &next_ns, now_ns + SECOND) &&
           !would_block();
}
