#include "load/import/given_values.h"

#include "base/memory.h"
#include "base/strings/regex.h"
#include "base/strings/span.h"
#include "base/strings/token.h"
#include "load/import/sent_values.h"
#include "load/util/json_lookup.h"

#include <ctype.h>

enum { LONGEST_POINTER = 512, LONGEST_TAG = 256, MOST_EARLIER_MATCHES = 200 };

/* These describe the message, and are not meant to be sent back. */
static const char plain_headers[] =
    "Accept-Ranges Age Alt-Svc Cache-Control Connection Content-Encoding Content-Language "
    "Content-Length Content-Security-Policy Content-Type Date Expires Keep-Alive Proxy-Connection "
    "Server Strict-Transport-Security TE Trailer Transfer-Encoding Upgrade Vary Via ";

struct finder {
    given_value_visitor *visit;
    void *context;
    struct text pointer;
};

static void add_pointer_token(struct text *pointer, struct slice key)
{
    text_add(pointer, SLICE("/"));
    for (size_t i = 0; i < key.size; i++)
        text_add(pointer, key.data[i] == '~'   ? SLICE("~0")
                          : key.data[i] == '/' ? SLICE("~1")
                                               : (struct slice){key.data + i, 1});
}

/* The bound on a pointer also bounds the recursion. */
static void find_in_json(struct finder *finder, yyjson_val *value, struct slice name)
{
    size_t size = finder->pointer.size;
    if (size > LONGEST_POINTER)
        return;
    if (yyjson_is_str(value) || yyjson_is_raw(value)) {
        struct slice text = {yyjson_get_str(value) ?: yyjson_get_raw(value), yyjson_get_len(value)};
        finder->visit(
            finder->context,
            &(struct given_value){text, name, .pointer = {finder->pointer.data ?: "", size}});
    }
    yyjson_arr_iter items = yyjson_arr_iter_with(value);
    for (yyjson_val *item; (item = yyjson_arr_iter_next(&items)); finder->pointer.size = size) {
        text_format(&finder->pointer, "/%zu", items.idx - 1);
        find_in_json(finder, item, name);
    }
    yyjson_obj_iter members = yyjson_obj_iter_with(value);
    for (yyjson_val *key; (key = yyjson_obj_iter_next(&members)); finder->pointer.size = size) {
        struct slice member = {yyjson_get_str(key), yyjson_get_len(key)};
        if (!is_workload_text(member) || strstr(member.data, "{{") || strcmp(member.data, "*") == 0)
            continue;
        add_pointer_token(&finder->pointer, member);
        find_in_json(finder, yyjson_obj_iter_get_val(key), member);
    }
}

/* For the `value` of an input or the `content` of a meta: the tag's name="...", or nothing. */
static struct slice name_attribute(struct slice text, struct slice value)
{
    if (!is_among(word_before(text, value), "value content "))
        return (struct slice){0};
    const char *start = value.data, *end = value.data + value.size;
    while (start > text.data && value.data - start < LONGEST_TAG && !strchr("<>", start[-1]))
        start--;
    end += span_until(slice_first(slice_after(text, (size_t)(end - text.data)), LONGEST_TAG), "<>");
    for (struct slice rest = {start, (size_t)(end - start)}, word;
         (word = take_token(&rest)).size;) {
        if (!is_among(word, "name ") || !slice_starts_with(rest, SLICE("=")))
            continue;
        bool is_quoted = rest.size > 1 && strchr("\"'", rest.data[1]);
        size_t size = span_until(slice_after(rest, 1 + is_quoted), "\"' ") + 1 + 2 * is_quoted;
        return (struct slice){word.data, word.size + MIN(size, rest.size)};
    }
    return (struct slice){0};
}

static void offer_part(struct finder *finder, struct slice text, struct slice part,
                       const char *header)
{
    if (!part.size || part.size > LONGEST_VALUE)
        return;
    struct slice name = name_attribute(text, part);
    slice_split(&name, '=');
    finder->visit(finder->context,
                  &(struct given_value){part, name.size ? name : word_before(text, part), header,
                                        .around = text});
}

/* Any quote may be one that opens: an apostrophe in prose would upset a count of them. */
static void find_in_text(struct finder *finder, struct slice text, const char *header)
{
    for (size_t i = 1; i < text.size; i++) {
        char quote = text.data[i - 1];
        const char *end =
            quote == '"' || quote == '\'' ? memchr(text.data + i, quote, text.size - i) : NULL;
        if (end)
            offer_part(finder, text, (struct slice){text.data + i, (size_t)(end - text.data) - i},
                       header);
    }
    for (struct slice rest = text, token; (token = take_token(&rest)).size;)
        offer_part(finder, text, token, header);
}

static void find_in_header(struct finder *finder, const struct recorded_header *header)
{
    struct slice name = slice_of(header->name), value = header->value.text;
    if (!is_token(name) || is_among(name, plain_headers))
        return;
    if (is_among(name, "Set-Cookie ")) {
        struct slice rest = value, cookie = slice_split(&rest, ';');
        slice_split(&cookie, '=');
        offer_part(finder, value, cookie, header->name);
        offer_part(finder, value, slice_first(cookie, span_until(cookie, "%")), header->name);
        return;
    }
    finder->visit(finder->context, &(struct given_value){value, name, .header = header->name});
    find_in_text(finder, value, header->name);
}

void given_values_each(const struct recorded_response *response, given_value_visitor *visit,
                       void *context)
{
    struct finder finder = {.visit = visit, .context = context};
    yyjson_doc *document =
        response->body.size ? json_lookup_parse(response->body, 0, &(yyjson_read_err){0}) : NULL;
    if (document)
        find_in_json(&finder, yyjson_doc_get_root(document), SLICE(""));
    else
        find_in_text(&finder, response->body, NULL);
    yyjson_doc_free(document);
    text_release(&finder.pointer);
    for (size_t i = 0; i < response->headers.count; i++)
        find_in_header(&finder, &response->headers.items[i]);
}

static void add_literal(struct text *regex, struct slice text)
{
    for (size_t i = 0; i < text.size; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        if (byte < ' ' || byte > '~')
            text_format(regex, "\\x%02x", byte);
        else
            text_format(regex, "%s%c", strchr("\\^$.|?*+()[]{}", byte) ? "\\" : "", byte);
    }
}

/* It must match the next value too, which may have other bytes. */
static const char *group_for(const struct given_value *value)
{
    const char *end = value->text.data + value->text.size;
    char before = value->text.data > value->around.data ? value->text.data[-1] : '\0';
    char after = end < value->around.data + value->around.size ? *end : '\0';
    if (before == after && (after == '"' || after == '\''))
        return after == '"' ? "([^\"]+)" : "([^']+)";
    if (after == '%')
        return "([^;%]+)";
    return value->header && is_among(slice_of(value->header), "Set-Cookie ") ? "([^;]+)"
                                                                             : "([\\w.~%+-]+)";
}

static void add_regex(struct text *regex, const struct given_value *value)
{
    struct slice attribute = name_attribute(value->around, value->text);
    const char *start = word_before(value->around, value->text).data;
    if (attribute.size && attribute.data < start) {
        add_literal(regex, attribute);
        text_add(regex, SLICE("[^>]*?"));
    } else if (start == value->around.data) {
        text_add(regex, SLICE("^"));
    }
    add_literal(regex, (struct slice){start, (size_t)(value->text.data - start)});
    text_add(regex, slice_of(group_for(value)));
    if (attribute.size && attribute.data > start) {
        text_add(regex, SLICE("[^>]*?"));
        add_literal(regex, attribute);
    }
}

struct match_count {
    struct slice wanted;
    unsigned earlier;
    bool is_found;
};

static bool count_match(void *context, struct slice found)
{
    struct match_count *count = context;
    count->is_found = slice_equals(found, count->wanted);
    return !count->is_found && ++count->earlier < MOST_EARLIER_MATCHES;
}

static struct match_count try_regex(const char *text, const struct given_value *value)
{
    AT_EXIT(arena_release) struct arena arena = {0};
    const struct regex *regex;
    struct match_count count = {.wanted = value->text};
    if (regex_compile(text, &arena, &regex, &(struct problem){0}) == 0)
        IGNORE(regex_extract_each(regex, value->around, count_match, &count));
    return count;
}

const char *given_value_regex(struct recording *recording, const struct given_value *value)
{
    TEXT(plain);
    add_regex(&plain, value);
    const char *regex = recording_keep(recording, text_slice(&plain)).data;
    struct match_count count = try_regex(regex, value);
    if (count.is_found && count.earlier) {
        /* A repeated group keeps its last match. */
        regex = recording_format(recording, "(?s)^(?>.*?%s){%u}", regex, count.earlier + 1);
        count = try_regex(regex, value);
    }
    return count.is_found && !count.earlier ? regex : NULL;
}
