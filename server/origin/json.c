#include "server/origin/json.h"

#include "base/text.h"

#include <jansson.h>

/* Takes over `value`, which may be NULL. */
static struct slice serialise(json_t *value, size_t flags, struct arena *arena)
{
    char *text = value ? json_dumps(value, flags) : NULL;
    struct slice copy = text ? ARENA_JOIN(arena, slice_of(text)) : (struct slice){0};
    free(text);
    json_decref(value);
    return copy;
}

struct slice origin_json_message(struct arena *arena)
{
    return serialise(json_pack("{ss}", "message", "Hello, World!"), JSON_COMPACT, arena);
}

/* Bytes that are not UTF-8 are shown as Latin-1. */
static json_t *string_of(struct slice bytes)
{
    json_t *string = json_stringn(bytes.size ? bytes.data : "", bytes.size);
    if (string)
        return string;
    TEXT(text);
    for (size_t i = 0; i < bytes.size; i++) {
        unsigned byte = (unsigned char)bytes.data[i];
        if (byte < 0x80)
            text_add(&text, (struct slice){&bytes.data[i], 1});
        else
            text_format(&text, "%c%c", 0xc0 | byte >> 6, 0x80 | (byte & 0x3f));
    }
    return text.failed ? NULL : json_stringn(text.data, text.size);
}

/* Names are in lower case, and the values of a repeated one are joined. Returns 0 or -1. */
static int add_field(json_t *headers, struct slice name, struct slice value, struct arena *arena)
{
    char *key = arena_string(arena, name);
    if (!key)
        return -1;
    for (char *at = key; *at; at++)
        *at = ascii_lower(*at);
    json_t *earlier = json_object_get(headers, key), *string = string_of(value);
    if (earlier && string) {
        json_t *joined =
            json_sprintf("%s, %s", json_string_value(earlier), json_string_value(string));
        json_decref(string);
        string = joined;
    }
    return json_object_set_new(headers, key, string);
}

static json_t *headers_of(const struct http_head *request, struct arena *arena)
{
    char digits[DECIMAL_SIZE];
    json_t *headers = json_object();
    int failed = add_field(headers, SLICE("host"), request->authority, arena);
    if (request->has_length)
        failed |= add_field(headers, SLICE("content-length"),
                            slice_from_number(digits, request->length), arena);
    for (uint32_t i = 0; i < request->fields.count; i++)
        failed |= add_field(headers, request->fields.items[i].name, request->fields.items[i].value,
                            arena);
    if (!failed)
        return headers;
    json_decref(headers);
    return NULL;
}

struct slice origin_json_request(const struct http_head *request, struct arena *arena)
{
    json_t *description = json_pack(
        "{sosossso}", "method", string_of(request->method), "target", string_of(request->target),
        "version", http_version_name(request->version), "headers", headers_of(request, arena));
    return serialise(description, JSON_INDENT(2), arena);
}
