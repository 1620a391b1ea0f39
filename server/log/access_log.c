#include "server/log/access_log.h"

#include "base/strings/json_text.h"
#include "sched/offload.h"
#include "server/lifecycle/generation.h"
#include "server/log/log_sink.h"
#include "server/request/exchange.h"

#include <inttypes.h>
#include <time.h>

static struct log_sink *sink_of(struct component *component)
{
    return CONTAINER_OF(component, struct access_log, component)->sink;
}

static int load(struct component *component)
{
    log_sink_start(sink_of(component));
    return 0;
}

static int stop_sink(void *sink)
{
    log_sink_stop(sink);
    return 0;
}

static void drain(struct component *component)
{
    IGNORE(run_on_thread(stop_sink, sink_of(component)));
}

static void release(struct component *component)
{
    log_sink_free(sink_of(component));
}

struct access_log *access_log_open(const struct access_log_config *config,
                                   struct diagnostics *diagnostics)
{
    static const struct component_kind kind = {"access_log", load, drain, .release = release};
    struct access_log *log = component_create(&kind, sizeof *log, NULL);
    log->format = config->format;
    int result = log_sink_open(&log->sink, config->to == access_log_stdout ? NULL : config->to);
    if (result < 0)
        diagnostics_error(diagnostics, POSITION_OF(config, to), "cannot write to %s: %s",
                          config->to,
                          result == -ENXIO ? "nothing reads from that pipe" : error_text(result));
    return log;
}

void access_log_reopen(struct access_log *log)
{
    log_sink_reopen(log->sink);
}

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

static struct slice field_of(const struct exchange *exchange, struct slice name)
{
    return exchange->asked.fields ? http_fields_find(exchange->asked.fields, name) : SLICE("");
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

static struct slice version_of(const struct exchange *exchange)
{
    return or_empty(exchange->asked.method.size ? http_version_name(exchange->request.version)
                                                : "");
}

static struct slice error_of(const struct exchange *exchange)
{
    return or_empty(exchange->failure ? failure_info(exchange->failure)->name : NULL);
}

static void add_failed_attempts(struct text *line, const struct exchange *exchange)
{
    add_key(line, "failed_attempts");
    text_add(line, SLICE("["));
    for (size_t i = 0; i < exchange->failed_attempts.count; i++) {
        const struct failed_attempt *attempt = &exchange->failed_attempts.items[i];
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

static void add_json(struct text *line, const struct exchange *exchange, uint64_t duration_ns)
{
    text_format(line, ".%03ldZ\"", add_time(line, "{\"time\":\"%FT%T"));
    add_string(line, "client", exchange->forwarding.client_text);
    add_string(line, "method", exchange->asked.method);
    add_string(line, "host", exchange->asked.authority);
    add_string(line, "target", exchange->asked.target);
    add_string(line, "protocol", version_of(exchange));
    add_count(line, "status", exchange->status);
    add_string(line, "error", error_of(exchange));
    add_string(line, "cause", or_empty(exchange->cause));
    add_count(line, "bytes_received", exchange->body_size);
    add_count(line, "bytes_sent", exchange->sent_size);
    add_string(line, "listener", slice_of(exchange->binding->config->name));
    add_string(line, "route", slice_of(exchange->route_name));
    add_string(line, "upstream", or_empty(exchange->upstream_name));
    add_string(line, "server", or_empty(exchange->server_name));
    add_count(line, "attempts", exchange->timing.attempts);
    add_failed_attempts(line, exchange);
    add_milliseconds(line, "duration_ms", duration_ns);
    add_milliseconds(line, "queue_ms", exchange->timing.queue_ns);
    add_milliseconds(line, "connect_ms", exchange->timing.connect_ns);
    add_milliseconds(line, "tls_ms", exchange->timing.tls_ns);
    add_milliseconds(line, "upstream_ms", exchange->timing.upstream_ns);
    add_string(line, "request_id", exchange->forwarding.request_id);
    add_string(line, "referer", field_of(exchange, SLICE("referer")));
    add_string(line, "user_agent", field_of(exchange, SLICE("user-agent")));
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

static void add_combined(struct text *line, const struct exchange *exchange, uint64_t duration_ns)
{
    add_escaped(line, exchange->forwarding.client_text, " - - ");
    add_time(line, "[%d/%b/%Y:%T +0000] \"");
    if (exchange->asked.method.size > 0) {
        add_escaped(line, exchange->asked.method, " ");
        add_escaped(line, exchange->asked.target, " ");
    }
    add_escaped(line, version_of(exchange), "\" ");
    text_format(line, "%u %" PRIu64 " \"", exchange->status, exchange->sent_size);
    add_escaped(line, field_of(exchange, SLICE("referer")), "\" \"");
    add_escaped(line, field_of(exchange, SLICE("user-agent")), "\" ");
    text_format(line, "%.3f %.3f %u ", (double)duration_ns / SECOND,
                (double)exchange->timing.upstream_ns / SECOND, exchange->timing.attempts);
    add_escaped(line, error_of(exchange), "\n");
}

void access_log_record(struct access_log *log, const struct exchange *exchange,
                       uint64_t duration_ns)
{
    struct text *line = log_sink_begin_line(log->sink);
    if (!line)
        return;
    (log->format == LOG_FORMAT_JSON ? add_json : add_combined)(line, exchange, duration_ns);
    log_sink_end_line(log->sink);
}
