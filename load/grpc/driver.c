#include "load/grpc/driver.h"

#include "http/deadline.h"
#include "http/grpc.h"
#include "load/grpc/answer.h"
#include "load/grpc/framing.h"
#include "load/grpc/script.h"
#include "load/http/driver.h"
#include "load/http/trace.h"
#include "load/model/status.h"
#include "load/protobuf/decode.h"
#include "load/protobuf/encode.h"
#include "load/script/detail.h"
#include "sched/fiber.h"

#include <inttypes.h>
#include <stdio.h>

/* A proxy rounds the timeout down as it passes it on. */
#define DEADLINE_SLACK_NS (2 * MILLISECOND)

struct grpc_request {
    struct http_request http;
    struct slice left_out; /* in a dry run, the stand-ins for captures that suit no field */
};

struct renderer {
    struct protobuf_encoder encoder;
    struct user_state *user;
    struct grpc_request *request;
    const char *mistake; /* the first */
};

static int evaluate(struct protobuf_encoder *encoder, struct protobuf_input *input)
{
    const struct renderer *renderer = CONTAINER_OF(encoder, struct renderer, encoder);
    const struct message_source *source = input->origin;
    struct value value;
    TRY(template_evaluate(source->template, renderer->user, encoder->arena, &value));
    input_set_value(input, value);
    return 0;
}

static void refuse(struct protobuf_encoder *encoder, const struct encoding_mistake *mistake)
{
    struct renderer *renderer = CONTAINER_OF(encoder, struct renderer, encoder);
    const struct protobuf_input *input = mistake->input;
    if (renderer->user->is_in_dry_run && input->text.size &&
        memmem(input->text.data, input->text.size, "{{", 2)) {
        struct slice *left_out = &renderer->request->left_out;
        *left_out = ARENA_JOIN(encoder->arena, *left_out, SLICE(" "), input->text);
    } else if (!renderer->mistake) {
        struct detail detail = detail_begin(renderer->user, NULL);
        text_add(&detail.text, slice_of(mistake->text));
        if (mistake->quotes_value) {
            text_add(&detail.text, SLICE(", got "));
            detail_add_value(&detail, input->key.size ? input->key : SLICE(""), input->text);
        }
        renderer->mistake = detail_end(&detail);
    }
}

static int render_message(const struct grpc_script *script, struct user_state *user,
                          struct arena *arena, struct grpc_request *request, const char **detail)
{
    struct renderer renderer = {
        {script->descriptors, arena, evaluate, .refuse = refuse}, user, .request = request};
    TEXT(body);
    grpc_frame_begin(&body);
    int result =
        protobuf_encode(&renderer.encoder, script->method->request.type, script->message, &body);
    grpc_frame_end(&body);
    if (result == -EDOM || renderer.mistake) {
        *detail = renderer.mistake ?: TEMPLATE_HAS_NO_VALUE;
        return -EINVAL;
    }
    TRY(result == -EINVAL && request->left_out.size ? 0 : result);
    request->http.body = ARENA_JOIN(arena, text_slice(&body));
    return request->http.body.data ? 0 : -ENOMEM;
}

static int render(const struct op *op, struct user_state *user, struct arena *arena,
                  const void **rendered, const char **detail)
{
    const struct grpc_script *script = grpc_script_of(op);
    struct grpc_request *request = arena_allocate(arena, sizeof *request);
    if (!request)
        return -ENOMEM;
    *rendered = request;
    request->left_out = (struct slice){0};
    TRY(script_render(&script->http, user, arena, &request->http, detail));
    return script->message ? render_message(script, user, arena, request, detail) : 0;
}

/* From its bytes, so that people see what the server does. */
static void describe_message(const struct grpc_script *script, const struct http_request *request,
                             struct text *into)
{
    struct problem ignored;
    if (protobuf_decode(script->descriptors, script->method->request.type,
                        slice_after(request->body, GRPC_PREFIX_SIZE), into, &ignored) == 0)
        return;
    text_release(into);
    text_format(into, "[a message of %zu bytes]", request->body.size - GRPC_PREFIX_SIZE);
}

static __attribute__((noinline)) void trace_request(const struct tracer *tracer,
                                                    const struct load_attempt *attempt)
{
    const struct http_request *request = attempt->request;
    TEXT(json);
    describe_message(grpc_script_of(attempt->op), request, &json);
    http_trace_request(tracer, attempt->user, &request->head, text_slice(&json));
}

/* Rounded up, so that the server never gives up before the attempt does. Calls that start at once
 * then also send the same value, which HPACK makes one byte. */
static int add_deadline(struct http_fields *fields, struct arena *arena, uint64_t until_ns)
{
    if (http_fields_has(fields, HTTP_GRPC_TIMEOUT))
        return 0;
    uint64_t left_ms = divide_up(clock_between(fiber_now(), until_ns), MILLISECOND);
    return http_timeout_set_except(fields, arena, left_ms * MILLISECOND, HTTP_BIT(HTTP_TIMEOUT_MS));
}

/* The server and the attempt run out of time together, and which is first must not matter. Some
 * servers then send a status, and others reset the stream. */
static void merge_timeouts(const struct load_attempt *attempt, struct sample *sample)
{
    bool gave_up =
        sample->cause == ERROR_KIND_STREAM_RESET ||
        (sample->has_bad_status && (sample->status == status_of_grpc(GRPC_DEADLINE_EXCEEDED) ||
                                    sample->status == status_of_grpc(GRPC_CANCELLED)));
    if (!gave_up ||
        fiber_after(DEADLINE_SLACK_NS) < MIN(attempt->timeout_at_ns, attempt->deadline_at_ns))
        return;
    sample->cause =
        attempt->deadline_at_ns < attempt->timeout_at_ns ? ERROR_KIND_DEADLINE : ERROR_KIND_TIMEOUT;
    sample->is_complete = sample->has_bad_status = false;
    sample->detail = NULL;
    sample->status = attempt->user->status = 0;
}

static int make_attempt(const struct load_attempt *attempt, struct sample *sample)
{
    static const struct http_overlay overlay = {add_deadline, grpc_read_answer};
    const struct tracer *tracer = tracer_of(attempt->user->workload->observer);
    if (UNLIKELY(tracer))
        trace_request(tracer, attempt);
    TRY(http_attempt_with(&overlay, attempt, sample));
    merge_timeouts(attempt, sample);
    return 0;
}

static void print(const struct op *op, const void *rendered, const struct workload *workload)
{
    const struct grpc_request *request = rendered;
    const struct http_head *head = &request->http.head;
    if (request->left_out.size)
        (void)printf("# A dry run has no value for%.*s\n", SLICE_FORMAT(request->left_out));
    (void)printf("gRPC %.*s%.*s\n", SLICE_FORMAT(head->authority), SLICE_FORMAT(head->target));
    for (size_t i = 0; i < head->fields.count; i++)
        (void)printf("%.*s: %.*s\n", SLICE_FORMAT(head->fields.items[i].name),
                     SLICE_FORMAT(head->fields.items[i].value));
    uint64_t limit_ns = MIN(op->timeout_ns ?: workload->timeout_ns, workload->deadline_ns);
    if (limit_ns != NEVER && !http_fields_has(&head->fields, HTTP_GRPC_TIMEOUT))
        (void)printf("grpc-timeout: %" PRIu64 "m\n", divide_up(limit_ns, MILLISECOND));
    TEXT(json);
    describe_message(grpc_script_of(op), &request->http, &json);
    (void)printf("\n%.*s\n\n", SLICE_FORMAT(text_slice(&json)));
}

const struct driver grpc_driver = {.render = render, .attempt = make_attempt, .print = print};
