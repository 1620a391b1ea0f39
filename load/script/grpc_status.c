#include "load/script/grpc_status.h"

#include "load/script/detail.h"

enum { MESSAGE_LIMIT = 1 << 10 };

static const char *describe(uint64_t code, struct slice message,
                            const struct http_response *response, struct user_state *user)
{
    struct detail detail = detail_begin(user, response->request);
    text_format(&detail.text, "%s (%u)", grpc_code_name(code) ?: "status", (unsigned)code);
    if (message.size) {
        char decoded[MESSAGE_LIMIT];
        text_add(&detail.text, SLICE(": "));
        detail_add_value(&detail, SLICE(""),
                         slice_percent_decode(slice_first(message, sizeof decoded), decoded));
    }
    return detail_end(&detail);
}

const char *grpc_failure(const struct http_response *response, struct user_state *user)
{
    const struct http_head *head = response->head;
    if (head->status != 200)
        return NULL;
    struct grpc_status status;
    int result = grpc_status_find(&head->fields, response->trailers, &status);
    if (result == -ENOENT)
        return http_is_grpc(&head->fields) && http_is_grpc(&response->request->head.fields)
                   ? "the response ended with no grpc-status"
                   : NULL;
    if (result < 0)
        return "grpc-status is not a number";
    return status.code ? describe(status.code, status.message, response, user) : NULL;
}
