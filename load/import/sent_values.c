#include "load/import/sent_values.h"

#include "base/memory.h"
#include "base/strings/base64.h"
#include "base/strings/span.h"

#include <ctype.h>
#include <yyjson.h>

enum { LINK_SEGMENTS = 8, LONGEST_GAP = 8, LONGEST_WORD = 48 };

/* The browser writes these by itself. */
static const char browser_headers[] =
    "Accept Accept-Encoding Accept-Language Access-Control-Request-Headers "
    "Access-Control-Request-Method Cache-Control Content-Type DNT Host Origin Pragma Priority "
    "Range "
    "Upgrade-Insecure-Requests User-Agent X-Requested-With ";

struct scanner {
    struct recording *recording;
    sent_value_visitor *visit;
    void *context;
    struct sent_text *within;
    bool is_escaped;
};

static void offer_as(const struct scanner *scanner, enum value_place place, struct slice name,
                     struct slice written, struct slice meant)
{
    if (meant.size && written.size <= LONGEST_VALUE && is_workload_text(meant))
        scanner->visit(scanner->context, &(struct sent_value){scanner->within, written, meant, name,
                                                              place, scanner->is_escaped});
}

static void offer(const struct scanner *scanner, enum value_place place, struct slice name,
                  struct slice written)
{
    offer_as(scanner, place, name, written, written);
}

static struct slice decode(const struct scanner *scanner, struct slice text, enum value_place place)
{
    if (span_until(text, "%+") == text.size)
        return text;
    char *copy = must(arena_string(&scanner->recording->arena, text));
    if (place == PLACE_QUERY || place == PLACE_BODY)
        for (char *plus = copy; (plus = strchr(plus, '+'));)
            *plus = ' ';
    return slice_percent_decode((struct slice){copy, text.size},
                                must(arena_allocate(&scanner->recording->arena, text.size)));
}

static void scan_pairs(const struct scanner *scanner, struct slice rest, enum value_place place)
{
    while (rest.size) {
        struct slice value = slice_trim(slice_split(&rest, place == PLACE_COOKIE ? ';' : '&'));
        struct slice name = decode(scanner, slice_split(&value, '='), place);
        offer_as(scanner, place, name, value, decode(scanner, value, place));
    }
}

static void scan_target(const struct scanner *scanner, struct slice target)
{
    struct slice query = target, path = slice_split(&query, '?'), name = {0};
    if (path.size < target.size)
        offer(scanner, PLACE_LINK, name, target);
    struct slice start = path;
    for (int i = 0; i < LINK_SEGMENTS && start.size > 1; i++) {
        offer(scanner, PLACE_LINK, name, start);
        const char *slash = memrchr(start.data, '/', start.size);
        start.size = slash ? (size_t)(slash - start.data) : 0;
    }
    while (path.size) {
        struct slice segment = slice_split(&path, '/');
        offer_as(scanner, PLACE_SEGMENT, name, segment, decode(scanner, segment, PLACE_SEGMENT));
        name = segment;
    }
    scan_pairs(scanner, query, PLACE_QUERY);
}

static void scan_authorization(const struct scanner *scanner, struct slice name, struct slice value)
{
    struct slice rest = value, scheme = slice_split(&rest, ' '), pair;
    rest = slice_trim(rest);
    char *room = must(arena_allocate(&scanner->recording->arena, rest.size + 1));
    if (is_among(scheme, "Basic ") && base64_decode(rest, BASE64_STANDARD, room, &pair) &&
        is_workload_text(pair))
        offer_as(scanner, PLACE_BASIC, name, rest, pair);
    else
        offer(scanner, PLACE_HEADER, name, rest.size ? rest : value);
}

static void scan_header(const struct scanner *scanner, struct slice name, struct slice value)
{
    if (is_among(name, browser_headers) || is_among(slice_first(name, 4), "Sec- "))
        return;
    if (is_among(name, "Cookie ")) {
        scan_pairs(scanner, value, PLACE_COOKIE);
    } else if (is_among(name, "Referer ")) {
        slice_split(&value, '/');
        slice_split(&value, '/');
        scan_target(scanner, slice_after(value, span_until(value, "/")));
    } else if (contains_ignoring_case(name, "Authorization") ||
               is_among(slice_first(value, span_until(value, " ")), "Bearer ")) {
        scan_authorization(scanner, name, value);
    } else {
        offer(scanner, PLACE_HEADER, name, value);
    }
}

/* `rest` starts at a quote. Returns what is between the quotes, as it is written. */
static struct slice take_json_string(struct slice *rest)
{
    size_t end = 1;
    while (end < rest->size && rest->data[end] != '"')
        end += rest->data[end] == '\\' ? 2 : 1;
    struct slice inside = slice_after(slice_first(*rest, end), 1);
    *rest = slice_after(*rest, end + 1);
    return inside;
}

/* A closing quote must follow `inside`. */
static struct slice unescape_json(const struct scanner *scanner, struct slice inside)
{
    if (span_until(inside, "\\") == inside.size)
        return inside;
    yyjson_doc *document = yyjson_read(inside.data - 1, inside.size + 2, 0);
    yyjson_val *string = yyjson_doc_get_root(document);
    struct slice meant = recording_keep(
        scanner->recording, (struct slice){yyjson_get_str(string), yyjson_get_len(string)});
    yyjson_doc_free(document);
    return meant;
}

/* A parser would not tell where in the text each value stands. */
static void scan_json(const struct scanner *scanner, struct slice rest)
{
    struct slice name = {0};
    while (rest.size) {
        if (*rest.data == '"') {
            struct slice inside = take_json_string(&rest);
            if (slice_starts_with(slice_trim(slice_first(rest, LONGEST_GAP)), SLICE(":")))
                name = inside;
            else if (rest.size)
                offer_as(scanner, PLACE_BODY, name, inside, unescape_json(scanner, inside));
            continue;
        }
        struct slice bare = slice_first(rest, span_until(rest, "\",:[]{} \t\r\n"));
        if (bare.size && isdigit((unsigned char)*bare.data))
            offer(scanner, PLACE_BODY, name, bare);
        rest = slice_after(rest, bare.size ?: 1);
    }
}

static struct slice split_at(struct slice *rest, struct slice separator)
{
    const char *found =
        rest->size ? memmem(rest->data, rest->size, separator.data, separator.size) : NULL;
    struct slice first = slice_first(*rest, found ? (size_t)(found - rest->data) : rest->size);
    *rest = slice_after(*rest, first.size + separator.size);
    return first;
}

static void scan_multipart(const struct scanner *scanner, struct slice rest)
{
    struct slice boundary = split_at(&rest, SLICE("\r\n"));
    while (rest.size) {
        struct slice value = split_at(&rest, boundary), head = split_at(&value, SLICE("\r\n\r\n"));
        split_at(&head, SLICE(" name=\""));
        offer(scanner, PLACE_BODY, slice_split(&head, '"'),
              slice_chop(slice_chop(value, '\n'), '\r'));
    }
}

static bool is_in_token(char byte)
{
    return isalnum((unsigned char)byte) || (byte && strchr("_.~%+-", byte));
}

struct slice take_token(struct slice *rest)
{
    while (rest->size && !is_in_token(*rest->data))
        *rest = slice_after(*rest, 1);
    struct slice token = {rest->data, 0};
    while (token.size < rest->size && is_in_token(token.data[token.size]))
        token.size++;
    *rest = slice_after(*rest, token.size);
    return token;
}

struct slice word_before(struct slice text, struct slice value)
{
    const char *end = value.data;
    while (end > text.data && value.data - end < LONGEST_GAP && !is_in_token(end[-1]))
        end--;
    const char *start = end;
    while (start > text.data && end - start < LONGEST_WORD && is_in_token(start[-1]))
        start--;
    return (struct slice){start, (size_t)(end - start)};
}

/* For XML and the like. In prose, the word before a value is not its name. */
static void scan_text(const struct scanner *scanner, struct slice text)
{
    for (struct slice rest = text, token; (token = take_token(&rest)).size;) {
        struct slice name = word_before(text, token);
        const char *gap = name.data + name.size;
        bool is_named = name.size && strchr(">=:\"", *gap) && gap[1] != '<' &&
                        (name.data == text.data || name.data[-1] != '/');
        offer(scanner, PLACE_BODY, slice_first(name, is_named ? name.size : 0), token);
    }
}

/* It tells the formats apart as the compiler of a body's template does. */
static void scan_body(struct scanner *scanner, struct slice body, struct slice type)
{
    char first = body.data[strspn(body.data, " \t\r\n")];
    if (first == '{' || first == '[' || contains_ignoring_case(type, "json")) {
        scan_json(scanner, body);
    } else if (contains_ignoring_case(type, "x-www-form-urlencoded")) {
        scan_pairs(scanner, body, PLACE_BODY);
    } else if (contains_ignoring_case(type, "multipart/") && first == '-') {
        scan_multipart(scanner, body);
    } else {
        scan_text(scanner, body);
    }
}

void sent_values_each(struct recording *recording, struct recorded_request *request,
                      sent_value_visitor *visit, void *context)
{
    struct scanner scanner = {recording, visit, context, &request->path, .is_escaped = true};
    scan_target(&scanner, request->path.text);
    scanner.within = &request->body;
    if (request->body.text.size)
        scan_body(&scanner, request->body.text, request_header(request, "Content-Type"));
    for (size_t i = 0; i < request->parts.count; i++) {
        struct recorded_part *part = &request->parts.items[i];
        scanner.within = &part->value;
        if (!part->file)
            offer(&scanner, PLACE_BODY, slice_of(part->name), part->value.text);
    }
    scanner.is_escaped = false;
    for (size_t i = 0; i < request->headers.count; i++) {
        struct recorded_header *header = &request->headers.items[i];
        scanner.within = &header->value;
        scan_header(&scanner, slice_of(header->name), header->value.text);
    }
}
