#include "load/grpc/answer.h"

#include "http/grpc.h"
#include "load/decode/content_coding.h"
#include "load/grpc/framing.h"
#include "load/grpc/script.h"
#include "load/model/observer.h"
#include "load/model/status.h"
#include "load/protobuf/decode.h"
#include "load/result/op_stats.h"
#include "load/script/detail.h"
#include "sched/fiber.h"

#include <inttypes.h>

enum { STATUS_MESSAGE_LIMIT = 1 << 10, SCRATCH_FOR_FIELDS = 512 };

struct answer {
    const struct load_attempt *attempt;
    const struct grpc_script *script;
    const struct tracer *tracer;
    struct sample *sample;
    struct http_response response;
    uint64_t began_ns, message_count;
    struct grpc_deframer deframer;
    struct text json; /* of the last message */
    struct event_inspector events;
};

static void answer_release(struct answer *answer)
{
    grpc_deframer_release(&answer->deframer);
    text_release(&answer->json);
    event_inspector_release(&answer->events);
}

/* The attempt has then failed, and the rest of the answer is not read. */
static void fail(struct answer *answer, enum error_kind cause, const char *subject,
                 const char *text)
{
    struct detail detail = detail_begin(answer->attempt->user, NULL);
    text_format(&detail.text, "%s%s", subject, text);
    answer->sample->cause = cause;
    answer->sample->detail = detail_end(&detail);
}

static enum error_kind cause_of(int error)
{
    return error == -ENOMEM  ? ERROR_KIND_MEMORY
           : error == -EFBIG ? ERROR_KIND_TOO_LARGE
                             : ERROR_KIND_DECODING;
}

/* A server compresses only for a call whose metadata has grpc-accept-encoding. */
static int decompress(const struct answer *answer, struct slice *bytes, struct text *storage,
                      struct problem *problem)
{
    struct slice coding = http_fields_find(&answer->response.head->fields, SLICE("grpc-encoding"));
    if (!coding.size)
        return problem_set(problem, -EBADMSG, "it is compressed, but there is no grpc-encoding");
    ARENA(scratch, SCRATCH_FOR_FIELDS);
    struct http_fields fields = {0};
    TRY(http_fields_add(&fields, &scratch, SLICE("Content-Encoding"), coding));
    return content_decode(&fields, GRPC_MESSAGE_LIMIT_MIB, bytes, storage, problem);
}

static __attribute__((noinline)) void decode(struct answer *answer, struct grpc_message message)
{
    const struct grpc_script *script = answer->script;
    TEXT(storage);
    struct problem problem = {"there is no memory for it"};
    answer->json.size = 0;
    int result = message.is_compressed ? decompress(answer, &message.bytes, &storage, &problem) : 0;
    if (result == 0)
        result = protobuf_decode(script->descriptors, script->method->response.type, message.bytes,
                                 &answer->json, &problem);
    if (result == 0)
        return;
    /* A trace must not change how an op fares. */
    text_release(&answer->json);
    text_format(&answer->json, "[cannot be decoded: %s]", problem.text);
    if (script_reads_body(&script->http))
        fail(answer, cause_of(result), "a message cannot be decoded: ", problem.text);
}

static void trace(const struct answer *answer, struct observed_message message)
{
    message.direction = MESSAGE_RECEIVED;
    message.body_size = message.body.size;
    answer->tracer->message(answer->tracer, answer->attempt->user, &message);
}

static void take_message(struct answer *answer, struct grpc_message message)
{
    bool is_stream = answer->script->method->streams_responses;
    if (answer->message_count++ && !is_stream) {
        fail(answer, ERROR_KIND_GRPC_PROTOCOL, "", "a unary call got more than one message");
        return;
    }
    if (answer->deframer.keeps_bytes)
        decode(answer, message);
    if (!is_stream || answer->sample->cause)
        return;
    op_stats_add_event(answer->attempt->stats, answer->sample,
                       clock_between(answer->began_ns, fiber_now()));
    if (UNLIKELY(answer->tracer))
        trace(answer, (struct observed_message){.first_line = SLICE("message"),
                                                .body = text_slice(&answer->json)});
    if (script_reads_body(&answer->script->http))
        event_inspector_add(&answer->events, text_slice(&answer->json));
}

static void take_piece(struct answer *answer, struct slice piece)
{
    struct grpc_message message;
    int result = 0;
    while (piece.size && !answer->sample->cause &&
           (result = grpc_deframe(&answer->deframer, &piece, &message)) > 0)
        take_message(answer, message);
    if (result == -EBADMSG)
        fail(answer, ERROR_KIND_GRPC_PROTOCOL, "", "the body is not made of gRPC messages");
    else if (result < 0)
        fail(answer, cause_of(result), "", "a message is too large to look into");
}

/* For conditions, as google.rpc.Code pairs them. */
static unsigned http_status_of(unsigned code)
{
    static const unsigned statuses[] = {200, 499, 500, 400, 504, 404, 409, 403, 429,
                                        400, 409, 400, 501, 500, 503, 500, 401};
    return statuses[code];
}

static const char *describe(const struct answer *answer, struct slice message)
{
    if (!message.size)
        return NULL;
    char decoded[STATUS_MESSAGE_LIMIT];
    struct detail detail = detail_begin(answer->attempt->user, answer->response.request);
    detail_add_value(&detail, SLICE(""),
                     slice_percent_decode(slice_first(message, sizeof decoded), decoded));
    return detail_end(&detail);
}

static void inspect(struct answer *answer, unsigned code)
{
    const struct script *script = &answer->script->http;
    bool is_stream = answer->script->method->streams_responses;
    if (answer->deframer.prefix_size)
        fail(answer, ERROR_KIND_GRPC_PROTOCOL, "", "the body ends inside a message");
    else if (!is_stream && !answer->message_count && code == GRPC_OK)
        fail(answer, ERROR_KIND_GRPC_PROTOCOL, "", "a unary call got OK and no message");
    else if (is_stream)
        sample_set_inspection(answer->sample,
                              event_inspector_end(&answer->events, &answer->response));
    else if (script->expectations.count || script->captures.count || script->measures.count ||
             script->until)
        sample_set_inspection(answer->sample,
                              script_inspect_message(script, answer->attempt->user,
                                                     &answer->response, text_slice(&answer->json)));
}

static void judge(struct answer *answer, struct grpc_status status)
{
    struct sample *sample = answer->sample;
    sample->status = status_of_grpc(status.code);
    unsigned code = sample->status - STATUS_GRPC;
    answer->attempt->user->status = http_status_of(code);
    if (answer->script->passing_codes & 1U << code) {
        inspect(answer, code);
    } else if (code == GRPC_OK) {
        fail(answer, ERROR_KIND_VERIFY, "", "the status is OK, which grpc.status does not list");
        sample->check = "status";
    } else {
        sample->has_bad_status = true;
        sample->detail = describe(answer, status.message);
    }
}

/* Whatever answers in place of the server, such as a proxy, may know nothing of gRPC. */
static void judge_without_status(struct answer *answer, int error)
{
    const struct http_head *head = answer->response.head;
    answer->attempt->user->status = head->status >= LEAST_FAILING_STATUS ? head->status : 0;
    if (head->status >= LEAST_FAILING_STATUS)
        answer->sample->has_bad_status = true;
    else
        fail(answer, ERROR_KIND_GRPC_PROTOCOL, "",
             error == -EINVAL              ? "grpc-status is not a number"
             : http_is_grpc(&head->fields) ? "the answer ended with no grpc-status"
                                           : "the answer is not gRPC, by its Content-Type");
}

static __attribute__((noinline)) void trace_end(const struct answer *answer,
                                                const struct grpc_status *status)
{
    const struct http_response *response = &answer->response;
    TEXT(line);
    if (status)
        text_format(&line, "%s (%" PRIu32 ")", grpc_code_name(status->code) ?: "status",
                    status->code);
    else
        text_format(&line, "%u", response->head->status);
    bool is_stream = answer->script->method->streams_responses;
    trace(answer, (struct observed_message){
                      .first_line = text_slice(&line),
                      .headers = &response->head->fields,
                      .trailers = response->trailers,
                      .body = slice_first(text_slice(&answer->json), is_stream ? 0 : SIZE_MAX)});
}

static void conclude(struct answer *answer)
{
    struct grpc_status status;
    int result =
        grpc_status_find(&answer->response.head->fields, answer->response.trailers, &status);
    if (UNLIKELY(answer->tracer))
        trace_end(answer, result == 0 ? &status : NULL);
    answer->sample->is_complete = true;
    if (result == 0)
        judge(answer, status);
    else
        judge_without_status(answer, result);
}

int grpc_read_answer(const struct load_attempt *attempt, struct http_channel *channel,
                     const struct http_head *head, uint64_t began_ns, struct sample *sample)
{
    const struct grpc_script *script = grpc_script_of(attempt->op);
    const struct tracer *tracer = tracer_of(attempt->user->workload->observer);
    AT_EXIT(answer_release)
    struct answer answer = {
        attempt,
        script,
        tracer,
        sample,
        .response = {attempt->request, head, .trailers = &channel->trailers},
        .began_ns = began_ns,
        .deframer.keeps_bytes = script_reads_body(&script->http) || tracer,
        .events = {&script->http, .user = attempt->user},
    };
    bool has_messages = head->status == 200 && http_is_grpc(&head->fields);
    struct slice piece;
    ssize_t size;
    while ((size = http_read_body(channel, &piece, NEVER)) > 0) {
        sample->body_bytes_received += (uint64_t)size;
        if (has_messages)
            take_piece(&answer, piece);
        if (sample->cause)
            return 0;
    }
    TRY(size);
    conclude(&answer);
    return 0;
}
