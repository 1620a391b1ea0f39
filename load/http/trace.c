#include "load/http/trace.h"

#include "load/decode/content_coding.h"

void http_trace_request(const struct tracer *tracer, const struct user_state *user,
                        const struct http_head *head, struct slice body)
{
    TEXT(line);
    text_format(&line, "%.*s %.*s%.*s", SLICE_FORMAT(head->method), SLICE_FORMAT(head->authority),
                SLICE_FORMAT(head->target));
    tracer->message(
        tracer, user,
        &(struct observed_message){MESSAGE_SENT, text_slice(&line), &head->fields, .body = body,
                                   .body_size = head->has_length ? head->length : body.size});
}

void http_trace_response(const struct tracer *tracer, const struct user_state *user,
                         const struct http_response *response, uint64_t body_size)
{
    const struct http_head *head = response->head;
    TEXT(line);
    TEXT(decoded);
    text_format(&line, "%u", head->status);
    struct observed_message message = {MESSAGE_RECEIVED,   text_slice(&line), &head->fields,
                                       response->trailers, response->body,    body_size};
    struct slice body = response->body;
    struct problem ignored;
    if (body.size == body_size &&
        content_decode(&head->fields, INSPECTED_BODY_LIMIT_MIB, &body, &decoded, &ignored) == 0) {
        message.body = body;
        message.body_size = body.size;
    }
    tracer->message(tracer, user, &message);
}
