#include "load/request.h"

#include "base/file.h"
#include "load/op_compile.h"

int request_read_body(const struct load_options *options, struct text *body,
                      struct problem *problem)
{
    if (options->body)
        text_add(body, slice_of(options->body));
    struct problem why;
    int result =
        options->body_file ? file_read_input(options->body_file, BODY_LIMIT_MIB, body, &why) : 0;
    if (result < 0)
        return problem_set(problem, result, "--body-file: cannot read %s: %s", options->body_file,
                           why.text);
    return 0;
}

static bool says(const struct http_field *field, const char *value)
{
    return slice_equals_ignoring_case(field->value, slice_of(value));
}

/* The codec writes these fields itself, from the head. Returns why it cannot, or NULL. */
static const char *apply_codec_field(struct op *op, const struct http_field *field)
{
    struct http_head *head = &op->request.head;
    uint64_t length;
    switch (field->known) {
    case HTTP_HOST:
        head->authority = field->value;
        return http_authority_is_valid(field->value) ? NULL : "is not a host with an optional port";
    case HTTP_CONNECTION:
        head->closes |= says(field, "close");
        return says(field, "close") || says(field, "keep-alive") ? NULL
                                                                 : "can be close or keep-alive";
    case HTTP_CONTENT_LENGTH:
        http_head_set_length(head, op->request.body.size);
        return slice_to_number(field->value, &length) && length == op->request.body.size
                   ? NULL
                   : "is not the size of the body; leave it out";
    case HTTP_TRANSFER_ENCODING:
        head->has_length = false;
        head->has_body = true;
        return says(field, "chunked") ? NULL : "can only be chunked";
    case HTTP_TE:
        head->accepts_trailers = true;
        return says(field, "trailers") ? NULL : "can only be trailers";
    default:
        return "is about the connection, which weft manages; leave it out";
    }
}

/* Why the field does not go with the way that connections are used, or NULL. */
static const char *find_clash(const struct http_field *field, const struct load_options *options)
{
    bool is_connection = field->known == HTTP_CONNECTION;
    if (options->h2 && (is_connection || field->known == HTTP_TRANSFER_ENCODING))
        return "does not exist in HTTP/2; leave it out";
    if (options->pipeline > 1 && is_connection && says(field, "close"))
        return "cannot be close with --pipeline";
    return NULL;
}

static int apply_field(struct op *op, const struct http_field *field,
                       const struct load_options *options, struct arena *arena,
                       struct problem *problem)
{
    const char *refusal = NULL;
    if (HTTP_BIT(field->known) & HTTP_CODEC_NAMES)
        refusal = find_clash(field, options) ?: apply_codec_field(op, field);
    else if (http_fields_append(&op->request.head.fields, arena, *field) < 0)
        refusal = "does not fit in memory";
    if (refusal)
        return problem_set(problem, -EINVAL, "-H: %.*s %s", SLICE_FORMAT(field->name), refusal);
    return 0;
}

bool request_expects_body(const char *method)
{
    return strcmp(method, "POST") == 0 || strcmp(method, "PUT") == 0 ||
           strcmp(method, "PATCH") == 0;
}

int request_build(struct op *op, const struct load_options *options, const struct url *url,
                  struct slice body, struct arena *arena, struct problem *problem)
{
    bool has_body = options->body || options->body_file;
    const char *method = options->method ? options->method : has_body ? "POST" : "GET";
    *op = (struct op){
        .name = "request",
        .request.head = {.method = slice_of(method),
                         .target = slice_of(url->target),
                         .authority = slice_of(url->authority),
                         .closes = options->no_keepalive},
        .request.body = body,
        .repeatable = http_method_is_idempotent(slice_of(method)),
    };
    if (has_body || request_expects_body(method))
        http_head_set_length(&op->request.head, body.size);
    for (size_t i = 0; i < options->headers.count; i++)
        TRY(apply_field(op, &options->headers.items[i], options, arena, problem));
    return 0;
}
