#include "server/log/log_format.h"

#include "base/strings/json_text.h"
#include "server/request/variable.h"

#include <inttypes.h>
#include <time.h>

/* In UTC. Returns the milliseconds. */
static long add_time(struct text *line, const char *format)
{
    struct timespec now;
    struct tm parts;
    char words[40];
    clock_gettime(CLOCK_REALTIME, &now);
    size_t size = strftime(words, sizeof words, format, gmtime_r(&now.tv_sec, &parts));
    text_add(line, (struct slice){words, size});
    return now.tv_nsec / (long)MILLISECOND;
}

/* Empty if the request's head could not be read. */
static struct slice value_of(struct exchange *exchange, enum variable_kind kind, const char *name)
{
    struct slice value = SLICE("");
    if (exchange->original.method.size > 0)
        IGNORE(
            variable_read(&(struct variable){kind, name}, exchange, &exchange->original, &value));
    return value;
}

static struct slice or_empty(const char *string)
{
    return slice_of(string ? string : "");
}

static void add_key(struct text *line, const char *key)
{
    text_add(line, SLICE(",\""));
    text_add(line, slice_of(key));
    text_add(line, SLICE("\":"));
}

static void add_string(struct text *line, const char *key, struct slice value)
{
    add_key(line, key);
    if (value.size > 0)
        text_add_json(line, value);
    else
        text_add(line, SLICE("null"));
}

static void add_count(struct text *line, const char *key, uint64_t value)
{
    char digits[DECIMAL_SIZE];
    add_key(line, key);
    text_add(line, slice_from_number(digits, value));
}

static void add_milliseconds(struct text *line, const char *key, uint64_t duration_ns)
{
    unsigned rest = (unsigned)(duration_ns / MICROSECOND % 1000);
    char fraction[] = {'.', (char)('0' + rest / 100), (char)('0' + rest / 10 % 10),
                       (char)('0' + rest % 10)};
    add_count(line, key, duration_ns / MILLISECOND);
    text_add(line, (struct slice){fraction, sizeof fraction});
}

static struct slice error_of(const struct exchange *exchange)
{
    return or_empty(exchange->outcome.failure ? failure_info(exchange->outcome.failure)->name
                                              : NULL);
}

static void add_failed_attempts(struct text *line, const struct exchange *exchange)
{
    add_key(line, "failed_attempts");
    text_add(line, SLICE("["));
    for (size_t i = 0; i < exchange->outcome.failed_attempts.count; i++) {
        const struct failed_attempt *attempt = &exchange->outcome.failed_attempts.items[i];
        text_add(line, i > 0 ? SLICE(",{\"server\":") : SLICE("{\"server\":"));
        text_add_json(line, slice_of(attempt->server_name));
        if (attempt->failure) {
            add_string(line, "error", slice_of(failure_info(attempt->failure)->name));
            add_string(line, "cause", or_empty(attempt->cause));
        } else {
            add_count(line, "status", attempt->status);
        }
        text_add(line, SLICE("}"));
    }
    text_add(line, SLICE("]"));
}

void log_format_json(struct text *line, struct exchange *exchange)
{
    text_format(line, ".%03ldZ\"", add_time(line, "{\"time\":\"%FT%T"));
    add_string(line, "client", exchange->forwarding.client_text);
    add_string(line, "method", exchange->original.method);
    add_string(line, "host", exchange->original.authority);
    add_string(line, "target", exchange->original.target);
    add_string(line, "protocol", value_of(exchange, VARIABLE_REQUEST_PROTOCOL, NULL));
    add_count(line, "status", exchange->outcome.status);
    add_string(line, "error", error_of(exchange));
    add_string(line, "cause", or_empty(exchange->outcome.cause));
    add_count(line, "bytes_received", exchange->outcome.received_size);
    add_count(line, "bytes_sent", exchange->outcome.sent_size);
    add_string(line, "listener", slice_of(exchange->client->listener_name));
    add_string(line, "route", slice_of(exchange->outcome.route_name));
    add_string(line, "upstream", or_empty(exchange->outcome.upstream_name));
    add_string(line, "server", or_empty(exchange->outcome.server_name));
    add_count(line, "attempts", exchange->outcome.timing.attempts);
    add_failed_attempts(line, exchange);
    add_milliseconds(line, "duration_ms", exchange->outcome.duration_ns);
    add_milliseconds(line, "queue_ms", exchange->outcome.timing.queue_ns);
    add_milliseconds(line, "connect_ms", exchange->outcome.timing.connect_ns);
    add_milliseconds(line, "tls_ms", exchange->outcome.timing.tls_ns);
    add_milliseconds(line, "upstream_ms", exchange->outcome.timing.upstream_ns);
    add_string(line, "request_id", exchange->forwarding.request_id);
    add_string(line, "referer", value_of(exchange, VARIABLE_HEADER, "referer"));
    add_string(line, "user_agent", value_of(exchange, VARIABLE_HEADER, "user-agent"));
    text_add(line, SLICE("}\n"));
}

/* As nginx writes text, and then `after`. */
static void add_escaped(struct text *line, struct slice words, const char *after)
{
    size_t plain_from = 0;
    for (size_t i = 0; i < words.size; i++) {
        unsigned char byte = (unsigned char)words.data[i];
        if (byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\')
            continue;
        text_format(line, "%.*s\\x%02X", (int)(i - plain_from), words.data + plain_from, byte);
        plain_from = i + 1;
    }
    text_add(line, words.size ? (struct slice){words.data + plain_from, words.size - plain_from}
                              : SLICE("-"));
    text_add(line, slice_of(after));
}

void log_format_combined(struct text *line, struct exchange *exchange)
{
    add_escaped(line, exchange->forwarding.client_text, " - - ");
    add_time(line, "[%d/%b/%Y:%T +0000] \"");
    if (exchange->original.method.size > 0) {
        add_escaped(line, exchange->original.method, " ");
        add_escaped(line, exchange->original.target, " ");
    }
    add_escaped(line, value_of(exchange, VARIABLE_REQUEST_PROTOCOL, NULL), "\" ");
    text_format(line, "%u %" PRIu64 " \"", exchange->outcome.status, exchange->outcome.sent_size);
    add_escaped(line, value_of(exchange, VARIABLE_HEADER, "referer"), "\" \"");
    add_escaped(line, value_of(exchange, VARIABLE_HEADER, "user-agent"), "\" ");
    text_format(line, "%.3f %.3f %u ", (double)exchange->outcome.duration_ns / SECOND,
                (double)exchange->outcome.timing.upstream_ns / SECOND,
                exchange->outcome.timing.attempts);
    add_escaped(line, error_of(exchange), "\n");
}
