/* The parts of an input are a request's target, and a reference to resolve against it. */
#include "config/value/url.h"
#include "base/memory.h"
#include "base/strings/percent.h"
#include "base/strings/url_path.h"
#include "base/strings/url_reference.h"
#include "http/query.h"
#include "server/origin/query.h"
#include "server/php/path_rules.h"
#include "tests/fuzz/target.h"

#include <stdlib.h>

static void free_storage(char **storage)
{
    free(*storage);
}

/* Of just the size that is asked for, so that the sanitizer sees a byte too many. */
#define STORAGE(name, size) AT_EXIT(free_storage) char *(name) = must(malloc((size) ?: 1))

static bool has(struct slice text, struct slice part)
{
    return memmem(text.data, text.size, part.data, part.size);
}

static bool fits_request_line(struct slice target)
{
    return slice_starts_with(target, SLICE("/")) && is_printable(target, "") &&
           !has(target, SLICE(" "));
}

static void check_path(struct slice raw, unsigned interpretation)
{
    STORAGE(storage, raw.size);
    STORAGE(scratch, raw.size);
    struct path path, again;
    if (path_normalise(raw, interpretation, storage, &path) < 0) {
        REQUIRE(path.cause && !path_is_plain(raw));
        return;
    }
    REQUIRE(!path_is_plain(raw) || slice_equals(path.text, raw));
    REQUIRE(slice_starts_with(path.text, SLICE("/")) && !has(path.text, SLICE("//")) &&
            !has(path.text, SLICE("/../")) && !has(path.text, SLICE("/./")));
    REQUIRE(path_normalise(path.text, interpretation, scratch, &again) == 0);
    REQUIRE(slice_equals(again.text, path.text));
    for (size_t depth = 0; depth < 3; depth++)
        REQUIRE(path_after(raw, interpretation, scratch, depth).size <= raw.size);
}

static void check_query(struct slice query)
{
    for (struct slice rest = query, value; (value = http_query_next(&rest, SLICE("a b"))).data;) {
        STORAGE(storage, value.size);
        REQUIRE(!has(value, SLICE("&")) && http_query_decode(value, storage).size <= value.size);
    }
    struct origin_query asked;
    struct problem problem;
    if (origin_query_parse(&asked, query, &(struct random){1}, &problem) == 0)
        REQUIRE(asked.status >= 200 && asked.status <= 599 && asked.fault <= FAULT_HANG);
}

static void check_encoding(struct slice text, struct arena *arena)
{
    struct slice encoded = text;
    REQUIRE(percent_encode(&encoded, PERCENT_COMPONENT, arena) == 0);
    STORAGE(storage, encoded.size);
    REQUIRE(slice_equals(slice_percent_decode(encoded, storage), text));
}

static void check_reference(struct slice text, struct slice base, struct arena *arena)
{
    struct url_reference resolved;
    REQUIRE(url_reference_resolve(text, base, arena, &resolved) == 0);
    REQUIRE(fits_request_line(resolved.target));
    struct url url;
    struct problem problem;
    if (url_parse(text, arena, &url, &problem) == 0)
        REQUIRE(fits_request_line(slice_of(url.target)) &&
                is_printable(slice_of(url.authority), ""));
}

void fuzz_url(struct slice input)
{
    AT_EXIT(arena_release) struct arena arena = {0};
    struct slice target = ARENA_JOIN(&arena, SLICE("/"), take_part(&input));
    struct slice query = target, path = slice_split(&query, '?');
    if (!fits_request_line(target)) /* the codecs refuse it */
        return;
    for (unsigned interpretation = 0; interpretation < PATH_INTERPRETATIONS; interpretation++)
        check_path(path, interpretation);
    REQUIRE(!path_is_plain(path) || !path_has_dot_segment(path));
    struct slice name = slice_after(path, 1);
    if (php_is_script_name(name) && !has(name, SLICE("/")))
        REQUIRE(php_path_is_source(path));
    check_query(query);
    check_encoding(input, &arena);
    check_reference(input, target, &arena);
}
