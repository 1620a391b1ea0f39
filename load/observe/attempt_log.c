#include "load/observe/attempt_log.h"

#include "base/strings/json_text.h"
#include "load/template/user_state.h"

enum { USUAL_LINE_SIZE = 400 };

const char *attempt_result_name(const struct observed_attempt *attempt)
{
    if (attempt->is_cut_off)
        return "cut_off";
    if (sample_is_ok(attempt->sample))
        return "ok";
    return attempt->sample->is_ignored ? "ignored" : "failed";
}

void attempt_add_error(struct text *into, const struct sample *sample)
{
    if (sample->cause)
        text_add(into, slice_of(error_kind_info(sample->cause)->class_name));
    else
        text_add(into, slice_of(status_class(sample->status).text));
}

/* Workers make these lines, and printf would take most of their time. */
static void add_number(struct text *line, uint64_t number)
{
    char digits[DECIMAL_SIZE];
    text_add(line, slice_from_number(digits, number));
}

/* Adds `number` divided by `unit`, which is a power of ten. */
static void add_fraction(struct text *line, uint64_t number, uint64_t unit)
{
    char digits[DECIMAL_SIZE];
    add_number(line, number / unit);
    text_add(line, SLICE("."));
    text_add(line, slice_after(slice_from_number(digits, unit + number % unit), 1));
}

static void add_key(struct text *line, const char *key)
{
    text_add(line, SLICE(",\""));
    text_add(line, slice_of(key));
    text_add(line, SLICE("\":"));
}

static void put_count(struct text *line, const char *key, uint64_t count)
{
    add_key(line, key);
    add_number(line, count);
}

static void put_milliseconds(struct text *line, const char *key, uint64_t duration_ns)
{
    add_key(line, key);
    add_fraction(line, duration_ns / MICROSECOND, MILLISECOND / MICROSECOND);
}

/* NULL is left out. */
static void put_text(struct text *line, const char *key, const char *text)
{
    if (!text)
        return;
    add_key(line, key);
    text_add_json(line, slice_of(text));
}

static void put_outcome(struct text *line, const struct observed_attempt *attempt)
{
    const struct sample *sample = attempt->sample;
    put_text(line, "result", attempt_result_name(attempt));
    if (!status_is_http(sample->status))
        put_text(line, "status", status_name(sample->status).text);
    else if (sample->status)
        put_count(line, "status", sample->status);
    if (attempt->is_cut_off || sample_is_ok(sample))
        return;
    TEXT(error);
    attempt_add_error(&error, sample);
    put_text(line, "error", error.data);
    put_text(line, "check", sample->check);
    put_text(line, "detail", sample->detail);
}

static void put_times(struct text *line, const struct observed_attempt *attempt)
{
    const struct sample *sample = attempt->sample;
    put_milliseconds(line, "response_ms", clock_between(attempt->due_ns, attempt->ended_ns));
    put_milliseconds(line, "service_ms", clock_between(attempt->sent_ns, attempt->ended_ns));
    if (sample->connect_ns)
        put_milliseconds(line, "connect_ms", sample->connect_ns);
    if (sample->tls_ns)
        put_milliseconds(line, "tls_ms", sample->tls_ns);
    if (sample->first_byte_ns)
        put_milliseconds(line, "first_byte_ms", sample->first_byte_ns);
    if (sample->event_count == 0)
        return;
    put_milliseconds(line, "first_event_ms", sample->first_event_ns);
    put_milliseconds(line, "last_event_ms", sample->last_event_ns);
    put_count(line, "events", sample->event_count);
}

void attempt_log_write(struct text *line, const struct attempt_log_context *context,
                       const struct observed_attempt *attempt)
{
    const struct user_state *user = attempt->user;
    if (!text_make_room(line, USUAL_LINE_SIZE))
        return;
    text_add(line, SLICE("{\"time\":"));
    add_fraction(line, (context->clock_offset_ns + attempt->sent_ns) / MICROSECOND,
                 SECOND / MICROSECOND);
    put_text(line, "sweep", context->swept_value);
    put_text(line, "phase", user->phase->name);
    put_text(line, "op", attempt->op->name);
    put_count(line, "user", user->number);
    put_count(line, "stanza", user->stanza);
    put_count(line, "cycle", user->cycle);
    put_count(line, "attempt", attempt->number);
    put_outcome(line, attempt);
    put_times(line, attempt);
    put_count(line, "bytes_sent", attempt->sample->bytes_sent);
    put_count(line, "body_bytes_received", attempt->sample->body_bytes_received);
    text_add(line, SLICE("}\n"));
}
