#include "load/http/stream.h"

#include "config/value/units.h"
#include "load/decode/content_coding.h"
#include "load/decode/event_parser.h"
#include "load/model/observer.h"
#include "load/result/op_stats.h"
#include "load/script/detail.h"
#include "load/script/script_internal.h"
#include "load/util/json_lookup.h"
#include "sched/fiber.h"

#include <inttypes.h>

/* After its last event a server usually ends the body at once, which saves the connection. */
#define END_WAIT_NS (20 * MILLISECOND)

enum { MOST_EVENTS_TRACED = 50 };

/* Beside 0 and errors, from the functions that take in the body. */
enum { HAS_ENOUGH = 1 };

struct stream_reader {
    const struct load_attempt *attempt;
    const struct stream_config *config;
    const struct http_response *response;
    struct sample *sample;
    const struct tracer *tracer;
    uint64_t began_ns;
    uint64_t arrived_ns; /* of the last piece, from the start of the attempt; or NEVER */
    bool saw_until;
    struct content_decoder decoder;
    struct event_parser parser;
    struct problem problem;
};

static void release(struct stream_reader *reader)
{
    content_decoder_release(&reader->decoder);
    event_parser_release(&reader->parser);
}

static void trace(const struct stream_reader *reader, const struct text *line,
                  struct observed_message message)
{
    message.direction = MESSAGE_RECEIVED;
    message.first_line = text_slice(line);
    reader->tracer->message(reader->tracer, reader->attempt->user, &message);
}

static void trace_head(const struct stream_reader *reader)
{
    TEXT(line);
    text_format(&line, "%u", reader->response->head->status);
    trace(reader, &line, (struct observed_message){.headers = &reader->response->head->fields});
}

static void trace_event(const struct stream_reader *reader, const struct stream_event *event,
                        bool is_timed)
{
    uint64_t number = reader->response->events->count;
    TEXT(line);
    if (number == MOST_EVENTS_TRACED + 1) {
        text_add(&line, SLICE("later events are not shown"));
        trace(reader, &line, (struct observed_message){0});
    }
    if (number > MOST_EVENTS_TRACED)
        return;
    text_format(&line, "event %" PRIu64 " at %s", number, duration_format(reader->arrived_ns).text);
    if (event->type.size > 0 && !slice_equals(event->type, SLICE("message")))
        text_format(&line, ", of type %.*s", SLICE_FORMAT(event->type));
    if (!is_timed)
        text_add(&line, SLICE(", not timed"));
    trace(reader, &line, (struct observed_message){.body = event->data});
}

static bool has_value_at(struct slice data, const char *pointer)
{
    yyjson_doc *json = json_lookup_parse(data, 0, &(yyjson_read_err){0});
    yyjson_val *value = json_lookup(yyjson_doc_get_root(json), slice_of(pointer));
    bool has_value = yyjson_is_str(value) || yyjson_is_ctn(value) ? yyjson_get_len(value) > 0
                                                                  : value && !yyjson_is_null(value);
    yyjson_doc_free(json);
    return has_value;
}

static bool is_wanted(const struct stream_config *config, const struct stream_event *event)
{
    return (!config->event || slice_equals(event->type, slice_of(config->event))) &&
           (!config->json || has_value_at(event->data, config->json));
}

static int take_event(struct stream_reader *reader, const struct stream_event *event)
{
    const struct stream_config *config = reader->config;
    reader->saw_until =
        config->until && (slice_equals(slice_trim(event->data), slice_of(config->until)) ||
                          slice_equals(event->type, slice_of(config->until)));
    bool is_timed = !reader->saw_until && is_wanted(config, event);
    if (is_timed)
        op_stats_add_event(reader->attempt->stats, reader->sample, reader->arrived_ns);
    event_inspector_add(reader->response->events, event->data);
    if (UNLIKELY(reader->tracer))
        trace_event(reader, event, is_timed);
    bool is_at_limit = config->limit && reader->sample->event_count == config->limit;
    return reader->saw_until || is_at_limit ? HAS_ENOUGH : 0;
}

/* A small piece of a compressed body may hold any number of events, hence the safepoint. */
static int take_decoded(void *context, struct slice piece)
{
    struct stream_reader *reader = context;
    struct stream_event event;
    int result;
    while ((result = event_parser_next(&reader->parser, &piece, &event)) > 0)
        if (take_event(reader, &event) == HAS_ENOUGH)
            return HAS_ENOUGH;
    if (result == -EFBIG)
        return problem_set(&reader->problem, result, "an event has more than %d MiB",
                           INSPECTED_BODY_LIMIT_MIB);
    return result ?: fiber_safepoint();
}

static int take_end(struct stream_reader *reader)
{
    struct stream_event event;
    TRY(content_decoder_end(&reader->decoder, &reader->problem));
    return event_parser_end(&reader->parser, &event) ? take_event(reader, &event) : 0;
}

static ssize_t read_piece(struct stream_reader *reader, struct http_channel *channel,
                          struct slice *piece, uint64_t until_ns)
{
    ssize_t size = fiber_now() < until_ns ? http_read_body(channel, piece, until_ns) : -ETIME;
    reader->sample->body_bytes_received += (uint64_t)MAX(size, 0);
    return size;
}

static int read_events(struct stream_reader *reader, struct http_channel *channel)
{
    const struct http_head *head = reader->response->head;
    uint64_t until_ns = clock_after(reader->began_ns, reader->config->duration_ns ?: NEVER);
    if (head->has_body)
        TRY(content_decoder_open(&reader->decoder, &head->fields, &reader->problem));
    struct slice piece;
    ssize_t size;
    while ((size = read_piece(reader, channel, &piece, until_ns)) > 0) {
        reader->arrived_ns = clock_between(reader->began_ns, fiber_now());
        int result = content_decoder_add(&reader->decoder, piece, &reader->problem);
        if (result != 0)
            return result;
    }
    return size == 0 ? take_end(reader) : size == -ETIME ? HAS_ENOUGH : (int)size;
}

/* The op has all that it wanted, so nothing here can fail it. */
static void await_end(struct stream_reader *reader, struct http_channel *channel)
{
    uint64_t until_ns = fiber_after(END_WAIT_NS);
    for (struct slice piece; read_piece(reader, channel, &piece, until_ns) > 0;)
        if (fiber_safepoint() < 0)
            return;
}

static void fail(const struct stream_reader *reader, enum error_kind cause, struct detail *detail)
{
    reader->sample->cause = cause;
    reader->sample->check = cause == ERROR_KIND_VERIFY ? "stream" : NULL;
    reader->sample->detail = detail_end(detail);
}

static bool is_event_stream(struct slice type)
{
    return slice_equals_ignoring_case(slice_trim(slice_split(&type, ';')),
                                      SLICE("text/event-stream"));
}

/* For a stream that the server has ended. An API that was not asked to stream answers with plain
 * JSON, in which no event is found. */
static void check_whole(const struct stream_reader *reader)
{
    const struct http_response *response = reader->response;
    struct slice type = http_fields_get(&response->head->fields, HTTP_CONTENT_TYPE);
    uint64_t count = response->events->count;
    struct detail detail = detail_begin(reader->attempt->user, response->request);
    if (count == 0 && reader->config->format == STREAM_SSE && reader->arrived_ns != NEVER &&
        !is_event_stream(type)) {
        text_add(&detail.text,
                 SLICE("the body has no server-sent event, and its Content-Type is "));
        detail_add_value(&detail, SLICE(""), type);
        fail(reader, ERROR_KIND_VERIFY, &detail);
    } else if (reader->config->until) {
        text_add(&detail.text, SLICE("the stream ended without "));
        detail_add_value(&detail, SLICE(""), slice_of(reader->config->until));
        fail(reader, ERROR_KIND_VERIFY, &detail);
    }
}

int stream_read_events(const struct load_attempt *attempt, struct http_channel *channel,
                       const struct http_response *response, uint64_t began_ns,
                       struct sample *sample)
{
    const struct stream_config *config = response->events->script->stream;
    AT_EXIT(release)
    struct stream_reader reader = {
        attempt,
        config,
        response,
        sample,
        tracer_of(attempt->user->workload->observer),
        began_ns,
        .arrived_ns = NEVER,
        .decoder = {take_decoded, .context = &reader},
        .parser = {config->format, .size_limit = INSPECTED_BODY_LIMIT_MIB << 20},
    };
    if (UNLIKELY(reader.tracer))
        trace_head(&reader);
    int result = read_events(&reader, channel);
    attempt->stats->eventless_streams += sample->event_count == 0 && result >= 0;
    if (*reader.problem.text && result != -ENOMEM) {
        struct detail detail = detail_begin(attempt->user, NULL);
        text_add(&detail.text, slice_of(reader.problem.text));
        fail(&reader, result == -EFBIG ? ERROR_KIND_TOO_LARGE : ERROR_KIND_DECODING, &detail);
        return 0;
    }
    TRY(result);
    if (reader.saw_until)
        await_end(&reader, channel);
    else if (result != HAS_ENOUGH)
        check_whole(&reader);
    return 0;
}
