#include "load/import/recording.h"

#include "base/memory.h"
#include "base/strings/base64.h"
#include "base/strings/span.h"
#include "base/strings/token.h"
#include "base/strings/utf8.h"
#include "config/load/op.h"
#include "http/message.h"

#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

static const char framing_headers[] =
    "Connection Content-Length Keep-Alive Proxy-Connection TE Trailer Transfer-Encoding Upgrade ";

/* The capacity is the count, rounded up to a power of two. */
void *array_with_room(struct arena *arena, void *items, size_t count, size_t item_size)
{
    if (count & (count - 1))
        return items;
    char *larger = must(arena_array(arena, count ? 2 * count : 1, item_size));
    slice_put(larger, (struct slice){items, count * item_size});
    return larger;
}

void recording_release(struct recording *recording)
{
    arena_release(&recording->arena);
}

struct slice recording_keep(struct recording *recording, struct slice text)
{
    return (struct slice){must(arena_string(&recording->arena, text)), text.size};
}

const char *recording_format(struct recording *recording, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text;
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    const char *kept = recording_keep(recording, slice_of(must(size < 0 ? NULL : text))).data;
    free(text);
    return kept;
}

bool is_workload_text(struct slice bytes)
{
    for (size_t size; bytes.size; bytes = slice_after(bytes, size)) {
        uint32_t code;
        size = utf8_decode(bytes, &code);
        if (!size || !code)
            return false;
    }
    return true;
}

bool contains_ignoring_case(struct slice text, const char *word)
{
    for (struct slice wanted = slice_of(word); text.size; text = slice_after(text, 1))
        if (slice_equals_ignoring_case(slice_first(text, wanted.size), wanted))
            return true;
    return false;
}

bool is_among(struct slice word, const char *list)
{
    for (struct slice rest = slice_of(list); rest.size;)
        if (slice_equals_ignoring_case(slice_split(&rest, ' '), word))
            return true;
    return false;
}

struct slice request_header(const struct recorded_request *request, const char *name)
{
    for (size_t i = 0; i < request->headers.count; i++)
        if (strcasecmp(request->headers.items[i].name, name) == 0)
            return request->headers.items[i].value.text;
    return (struct slice){0};
}

void request_set_user(struct recording *recording, struct recorded_request *request,
                      struct slice user_and_password)
{
    if (request_header(request, "Authorization").data)
        return;
    TEXT(value);
    text_add(&value, SLICE("Basic "));
    text_add_base64(&value, user_and_password, BASE64_STANDARD);
    *APPEND(&recording->arena, request->headers) = (struct recorded_header){
        "Authorization", {.text = recording_keep(recording, text_slice(&value))}};
}

int request_set_url(struct recording *recording, struct recorded_request *request, struct slice url,
                    struct problem *problem)
{
    const char *slashes = url.size ? memmem(url.data, url.size, "://", 3) : NULL;
    struct slice scheme = slice_first(url, slashes ? (size_t)(slashes + 3 - url.data) : 0);
    struct slice rest = slice_after(url, scheme.size);
    const char *at = rest.size ? memrchr(rest.data, '@', span_until(rest, "/?#")) : NULL;
    if (at) {
        struct slice user = slice_first(rest, (size_t)(at - rest.data));
        char *decoded = must(arena_allocate(&recording->arena, user.size + 1));
        request_set_user(recording, request, slice_percent_decode(user, decoded));
        url = ARENA_JOIN(&recording->arena, scheme, slice_after(rest, user.size + 1));
        must((void *)url.data);
    }
    TRY(url_parse(url, &recording->arena, &request->url, problem));
    request->path.text = slice_of(request->url.target);
    return 0;
}

static bool fits_in_header(struct slice value)
{
    for (size_t i = 0; i < value.size; i++)
        if (((unsigned char)value.data[i] < ' ' && value.data[i] != '\t') || value.data[i] == 0x7f)
            return false;
    return is_workload_text(value);
}

int request_add_header(struct recording *recording, struct recorded_request *request,
                       struct slice name, struct slice value, struct problem *problem)
{
    if (is_among(name, "Content-Length "))
        IGNORE(slice_to_number(slice_trim(value), &request->stated_size));
    if (slice_starts_with(name, SLICE(":")) || is_among(name, framing_headers))
        return 0;
    if (!is_token(name))
        return problem_set(problem, -EINVAL, "\"%.*s\" is not a header name",
                           SLICE_FORMAT(slice_first(name, 60)));
    if (!fits_in_header(value))
        return problem_set(problem, -EINVAL, "the header %.*s holds a control character",
                           SLICE_FORMAT(slice_first(name, 60)));
    /* Two are kept free for Authorization and Content-Type. */
    if (request->headers.count >= MOST_HEADERS - 2)
        return problem_set(problem, -EINVAL, "a request has over %d headers", MOST_HEADERS - 2);
    *APPEND(&recording->arena, request->headers) =
        (struct recorded_header){recording_keep(recording, name).data,
                                 {.text = recording_keep(recording, slice_trim(value))}};
    return 0;
}

/* An op has one value for each name, so repeated headers are joined as RFC 9110 5.3 allows. */
static struct slice join_values(struct recording *recording, struct recorded_header *first,
                                const struct recorded_header *end)
{
    TEXT(joined);
    for (struct recorded_header *other = first + 1; other < end; other++) {
        if (!other->name || strcasecmp(other->name, first->name) != 0)
            continue;
        text_add(&joined, strcasecmp(first->name, "Cookie") == 0 ? SLICE("; ") : SLICE(", "));
        text_add(&joined, other->value.text);
        other->name = NULL;
    }
    if (!joined.size)
        return first->value.text;
    return slice_of(recording_format(recording, "%s%s", first->value.text.data, joined.data));
}

static void tidy_headers(struct recording *recording, struct recorded_request *request)
{
    size_t kept = 0;
    for (size_t i = 0; i < request->headers.count; i++) {
        struct recorded_header *header = &request->headers.items[i];
        if (!header->name || (strcasecmp(header->name, "Host") == 0 &&
                              strcasecmp(header->value.text.data, request->url.authority) == 0))
            continue;
        header->value.text =
            join_values(recording, header, request->headers.items + request->headers.count);
        request->headers.items[kept++] = *header;
    }
    request->headers.count = kept;
}

void recording_omit(struct recording *recording, const char *reason)
{
    *APPEND(&recording->arena, recording->omissions) = reason;
}

int recording_add(struct recording *recording, struct recorded_request *request,
                  struct problem *problem)
{
    struct slice method = slice_of(request->method);
    if (!is_token(method) || is_among(method, framing_headers))
        return problem_set(problem, -EINVAL, "\"%.60s\" is not an HTTP method", request->method);
    tidy_headers(recording, request);
    struct slice host = request_header(request, "Host");
    if (host.data && (!host.size || !http_authority_is_valid(host)))
        return problem_set(problem, -EINVAL, "the header Host is not a host with an optional port");
    if (slice_equals(method, SLICE("CONNECT")) || request_header(request, "Sec-WebSocket-Key").data)
        recording_omit(recording, "for a WebSocket or a tunnel");
    else if (!is_workload_text(request->body.text))
        recording_omit(recording, recording_format(recording,
                                                   "with a binary body, which needs body_file: "
                                                   "number %zu in the file",
                                                   request->number));
    else
        *APPEND(&recording->arena, recording->requests) = *request;
    return 0;
}
