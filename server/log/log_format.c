#include "server/log/log_format.h"

#include "base/strings/json_text.h"
#include "server/log/redact.h"
#include "server/request/span.h"
#include "server/variable/variable.h"

#include <time.h>

/* A line that is being written. */
struct entry {
    struct text *line;
    const struct access_log_config *config;
    struct exchange *exchange;
    struct timespec now;
};

static struct slice or_empty(const char *string)
{
    return slice_of(string ? string : "");
}

/* The value of any variable that add_plain does not know. Empty for none. */
static struct slice text_of(const struct entry *entry, enum variable_kind kind, const char *name)
{
    struct exchange *exchange = entry->exchange;
    const struct exchange_outcome *outcome = &exchange->outcome;
    switch (kind) {
    case VARIABLE_RESPONSE_ERROR:
        return or_empty(outcome->failure ? failure_info(outcome->failure)->name : NULL);
    case VARIABLE_RESPONSE_CAUSE:
        return or_empty(outcome->cause);
    case VARIABLE_RESPONSE_CACHE_STATUS:
        return or_empty(outcome->cache_status);
    case VARIABLE_LISTENER_NAME:
        return slice_of(exchange->client->listener_name);
    case VARIABLE_ROUTE_NAME:
        return slice_of(outcome->route_name);
    case VARIABLE_UPSTREAM_NAME:
        return or_empty(outcome->upstream_name);
    case VARIABLE_UPSTREAM_SERVER:
        return or_empty(outcome->server_name);
    default:
        break;
    }
    struct variable variable = {kind, name};
    struct slice value = exchange->forwarding.request_id;
    /* An id that is made only now would be one that nobody else has seen. */
    if (kind != VARIABLE_REQUEST_ID &&
        variable_read(&variable, exchange, &exchange->original, &value) < 0)
        return SLICE("");
    return redact(&entry->config->redact, &variable, value, exchange->arena);
}

enum time_style { TIME_STYLE_ISO, TIME_STYLE_CLF, TIME_STYLE_COUNT };

/* In UTC. A worker formats each second once. */
PER_THREAD_ACCESSOR static void add_time(const struct entry *entry, enum time_style style)
{
    static _Thread_local struct formatted_time {
        time_t second;
        size_t size;
        char words[40];
    } latest[TIME_STYLE_COUNT];
    struct formatted_time *own = &latest[style];
    if (own->second != entry->now.tv_sec) {
        struct tm parts;
        own->second = entry->now.tv_sec;
        own->size = strftime(own->words, sizeof own->words,
                             style == TIME_STYLE_ISO ? "%FT%T" : "%d/%b/%Y:%T +0000",
                             gmtime_r(&own->second, &parts));
    }
    text_add(entry->line, (struct slice){own->words, own->size});
}

static void add_count(struct text *line, uint64_t value)
{
    char digits[DECIMAL_SIZE];
    text_add(line, slice_from_number(digits, value));
}

static void add_thousandths(struct text *line, uint64_t count)
{
    unsigned rest = (unsigned)(count % 1000);
    char fraction[] = {'.', (char)('0' + rest / 100), (char)('0' + rest / 10 % 10),
                       (char)('0' + rest % 10)};
    text_add(line, (struct slice){fraction, sizeof fraction});
}

static void add_milliseconds(struct text *line, uint64_t duration_ns)
{
    add_count(line, duration_ns / MILLISECOND);
    add_thousandths(line, duration_ns / MICROSECOND);
}

/* Adds a number or a time, which needs no escaping. Returns false for any other variable. */
static bool add_plain(const struct entry *entry, enum variable_kind kind)
{
    struct text *line = entry->line;
    const struct exchange_outcome *outcome = &entry->exchange->outcome;
    uint64_t now_ms =
        (uint64_t)entry->now.tv_sec * 1000 + (uint64_t)entry->now.tv_nsec / MILLISECOND;
    switch (kind) {
    case VARIABLE_REQUEST_SIZE:
        add_count(line, outcome->received_size);
        return true;
    case VARIABLE_RESPONSE_STATUS:
        add_count(line, outcome->status);
        return true;
    case VARIABLE_RESPONSE_SIZE:
        add_count(line, outcome->sent_size);
        return true;
    case VARIABLE_UPSTREAM_ATTEMPTS:
        add_count(line, outcome->timing.attempts);
        return true;
    case VARIABLE_TIME_ISO:
        add_time(entry, TIME_STYLE_ISO);
        add_thousandths(line, now_ms);
        text_add(line, SLICE("Z"));
        return true;
    case VARIABLE_TIME_CLF:
        add_time(entry, TIME_STYLE_CLF);
        return true;
    case VARIABLE_TIME_UNIX_MS:
        add_count(line, now_ms);
        return true;
    case VARIABLE_TIME_DURATION_MS:
        add_milliseconds(line, outcome->duration_ns);
        return true;
    case VARIABLE_TIME_QUEUE_MS:
        add_milliseconds(line, outcome->timing.queue_ns);
        return true;
    case VARIABLE_TIME_CONNECT_MS:
        add_milliseconds(line, outcome->timing.connect_ns);
        return true;
    case VARIABLE_TIME_TLS_MS:
        add_milliseconds(line, outcome->timing.tls_ns);
        return true;
    case VARIABLE_TIME_UPSTREAM_MS:
        add_milliseconds(line, outcome->timing.upstream_ns);
        return true;
    default:
        return false;
    }
}

static void add_string(struct text *line, struct slice value)
{
    if (value.size > 0)
        text_add_json(line, value);
    else
        text_add(line, SLICE("null"));
}

static void add_failed_attempts(struct text *line, const struct exchange_outcome *outcome)
{
    text_add(line, SLICE("["));
    for (size_t i = 0; i < outcome->failed_attempts.count; i++) {
        const struct failed_attempt *attempt = &outcome->failed_attempts.items[i];
        text_add(line, i > 0 ? SLICE(",{\"server\":") : SLICE("{\"server\":"));
        text_add_json(line, slice_of(attempt->server_name));
        if (attempt->failure) {
            text_format(line, ",\"error\":\"%s\",\"cause\":", failure_info(attempt->failure)->name);
            add_string(line, or_empty(attempt->cause));
        } else {
            text_format(line, ",\"status\":%u", attempt->status);
        }
        text_add(line, SLICE("}"));
    }
    text_add(line, SLICE("]"));
}

static void add_json_value(const struct entry *entry, const struct variable *variable)
{
    if (variable->kind == VARIABLE_TIME_ISO || variable->kind == VARIABLE_TIME_CLF) {
        text_add(entry->line, SLICE("\""));
        add_plain(entry, variable->kind);
        text_add(entry->line, SLICE("\""));
    } else if (variable->kind == VARIABLE_UPSTREAM_FAILED_ATTEMPTS) {
        add_failed_attempts(entry->line, &entry->exchange->outcome);
    } else if (!add_plain(entry, variable->kind)) {
        add_string(entry->line, text_of(entry, variable->kind, variable->name));
    }
}

#define FIELD(key, ...)              \
    {                                \
        SLICE_INIT(",\"" key "\":"), \
        {                            \
            __VA_ARGS__              \
        }                            \
    }

static void add_json(const struct entry *entry)
{
    static const struct template_part fields[] = {
        {SLICE_INIT("{\"time\":"), {.kind = VARIABLE_TIME_ISO}},
        FIELD("client", .kind = VARIABLE_CLIENT_IP),
        FIELD("user", .kind = VARIABLE_AUTH_USER),
        FIELD("method", .kind = VARIABLE_REQUEST_METHOD),
        FIELD("host", .kind = VARIABLE_REQUEST_AUTHORITY),
        FIELD("target", .kind = VARIABLE_REQUEST_TARGET),
        FIELD("protocol", .kind = VARIABLE_REQUEST_PROTOCOL),
        FIELD("status", .kind = VARIABLE_RESPONSE_STATUS),
        FIELD("error", .kind = VARIABLE_RESPONSE_ERROR),
        FIELD("cause", .kind = VARIABLE_RESPONSE_CAUSE),
        FIELD("bytes_received", .kind = VARIABLE_REQUEST_SIZE),
        FIELD("bytes_sent", .kind = VARIABLE_RESPONSE_SIZE),
        FIELD("listener", .kind = VARIABLE_LISTENER_NAME),
        FIELD("route", .kind = VARIABLE_ROUTE_NAME),
        FIELD("upstream", .kind = VARIABLE_UPSTREAM_NAME),
        FIELD("server", .kind = VARIABLE_UPSTREAM_SERVER),
        FIELD("attempts", .kind = VARIABLE_UPSTREAM_ATTEMPTS),
        FIELD("failed_attempts", .kind = VARIABLE_UPSTREAM_FAILED_ATTEMPTS),
        FIELD("duration_ms", .kind = VARIABLE_TIME_DURATION_MS),
        FIELD("queue_ms", .kind = VARIABLE_TIME_QUEUE_MS),
        FIELD("connect_ms", .kind = VARIABLE_TIME_CONNECT_MS),
        FIELD("tls_ms", .kind = VARIABLE_TIME_TLS_MS),
        FIELD("upstream_ms", .kind = VARIABLE_TIME_UPSTREAM_MS),
        FIELD("request_id", .kind = VARIABLE_REQUEST_ID),
        FIELD("referer", .kind = VARIABLE_HEADER, .name = "referer"),
        FIELD("user_agent", .kind = VARIABLE_HEADER, .name = "user-agent"),
    };
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        text_add(entry->line, fields[i].text);
        add_json_value(entry, &fields[i].variable);
    }
    if (entry->exchange->outcome.cache_status) {
        text_add(entry->line, SLICE(",\"cache_status\":"));
        add_string(entry->line, slice_of(entry->exchange->outcome.cache_status));
    }
    if (entry->exchange->trace) {
        text_add(entry->line, SLICE(",\"trace_id\":"));
        add_string(entry->line, trace_id_of(entry->exchange));
    }
    text_add(entry->line, SLICE("}"));
}

/* As nginx writes text, and with the `separators` of fields escaped too. */
static void add_escaped(struct text *line, struct slice words, const char *separators)
{
    size_t plain_from = 0;
    for (size_t i = 0; i < words.size; i++) {
        unsigned char byte = (unsigned char)words.data[i];
        if (byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\' &&
            !(*separators && strchr(separators, byte)))
            continue;
        text_format(line, "%.*s\\x%02X", (int)(i - plain_from), words.data + plain_from, byte);
        plain_from = i + 1;
    }
    text_add(line, words.size ? slice_after(words, plain_from) : SLICE("-"));
}

static void add_field(const struct entry *entry, enum variable_kind kind, const char *name,
                      const char *after)
{
    add_escaped(entry->line, text_of(entry, kind, name), kind == VARIABLE_AUTH_USER ? " " : "");
    text_add(entry->line, slice_of(after));
}

static void add_count_field(struct text *line, uint64_t value, struct slice after)
{
    add_count(line, value);
    text_add(line, after);
}

static void add_seconds_field(struct text *line, uint64_t duration_ns)
{
    uint64_t duration_ms = (duration_ns + MILLISECOND / 2) / MILLISECOND;
    add_count(line, duration_ms / 1000);
    add_thousandths(line, duration_ms);
    text_add(line, SLICE(" "));
}

static void add_combined(const struct entry *entry)
{
    const struct exchange_outcome *outcome = &entry->exchange->outcome;
    add_field(entry, VARIABLE_CLIENT_IP, NULL, " - ");
    add_field(entry, VARIABLE_AUTH_USER, NULL, " [");
    add_time(entry, TIME_STYLE_CLF);
    text_add(entry->line, SLICE("] \""));
    if (entry->exchange->original.method.size > 0) {
        add_field(entry, VARIABLE_REQUEST_METHOD, NULL, " ");
        add_field(entry, VARIABLE_REQUEST_TARGET, NULL, " ");
    }
    add_field(entry, VARIABLE_REQUEST_PROTOCOL, NULL, "\" ");
    add_count_field(entry->line, outcome->status, SLICE(" "));
    add_count_field(entry->line, outcome->sent_size, SLICE(" \""));
    add_field(entry, VARIABLE_HEADER, "referer", "\" \"");
    add_field(entry, VARIABLE_HEADER, "user-agent", "\" ");
    add_seconds_field(entry->line, outcome->duration_ns);
    add_seconds_field(entry->line, outcome->timing.upstream_ns);
    add_count_field(entry->line, outcome->timing.attempts, SLICE(" "));
    add_field(entry, VARIABLE_RESPONSE_ERROR, NULL, "");
}

/* For a place within the quotes of a JSON string. */
static void add_json_inside(struct text *line, struct slice value)
{
    size_t start = line->size;
    text_add_json(line, value);
    if (line->failed)
        return;
    line->size -= strlen("\"\"");
    memmove(line->data + start, line->data + start + 1, line->size - start);
    line->data[line->size] = '\0';
}

static void add_own_text(const struct entry *entry, const struct variable *variable, bool is_quoted)
{
    const struct log_format *format = &entry->config->format;
    TEXT(attempts);
    if (variable->kind == VARIABLE_UPSTREAM_FAILED_ATTEMPTS)
        add_failed_attempts(&attempts, &entry->exchange->outcome);
    struct slice value = variable->kind == VARIABLE_UPSTREAM_FAILED_ATTEMPTS
                             ? text_slice(&attempts)
                             : text_of(entry, variable->kind, variable->name);
    if (format->kind == LOG_FORMAT_OWN_JSON)
        add_json_inside(entry->line, value);
    else
        add_escaped(entry->line, value, is_quoted ? "" : format->separators);
}

static void add_own(const struct entry *entry)
{
    const struct log_format *format = &entry->config->format;
    for (size_t i = 0; i < format->text.parts.count; i++) {
        const struct template_part *part = &format->text.parts.items[i];
        text_add(entry->line, part->text);
        if (format->kind == LOG_FORMAT_OWN_JSON && !format->is_quoted[i])
            add_json_value(entry, &part->variable);
        else if (!add_plain(entry, part->variable.kind))
            add_own_text(entry, &part->variable, format->is_quoted[i]);
    }
    text_add(entry->line, format->text.tail);
}

void log_format_line(struct text *line, const struct access_log_config *config,
                     struct exchange *exchange)
{
    struct entry entry = {line, config, .exchange = exchange};
    clock_gettime(CLOCK_REALTIME, &entry.now);
    if (config->format.kind == LOG_FORMAT_JSON)
        add_json(&entry);
    else if (config->format.kind == LOG_FORMAT_COMBINED)
        add_combined(&entry);
    else
        add_own(&entry);
    text_add(line, SLICE("\n"));
}
