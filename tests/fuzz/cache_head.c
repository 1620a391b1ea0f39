/* An input is a byte of status, a byte of flags, and then three lists of headers, a line each: a
 * response's, a request's and a 304's. */
#include "base/clock.h"
#include "http/cache/stored_head.h"
#include "http/cache/vary.h"
#include "tests/fuzz/target.h"

#define NOW_NS (1000 * SECOND)

static void check_stored(const struct http_head *response, const struct freshness *freshness,
                         const struct http_head *not_modified, struct arena *arena)
{
    struct slice block, again;
    struct http_head stored;
    REQUIRE(stored_head_pack(response, freshness, arena, &block) == 0);
    REQUIRE(stored_head_unpack(block, arena, &stored) == 0);
    REQUIRE(stored.status == response->status);
    REQUIRE(!http_fields_find(&stored.fields, SLICE("Set-Cookie")).data);
    REQUIRE(slice_equals(http_fields_find(&stored.fields, CACHE_CONTROL),
                         http_fields_find(&response->fields, CACHE_CONTROL)));
    REQUIRE(stored_head_pack(&stored, freshness, arena, &again) == 0 && again.size == block.size);

    REQUIRE(stored_head_is_confirmed(&stored, response));
    REQUIRE(stored_head_update(&stored, not_modified, arena) == 0);
    REQUIRE(slice_equals(http_fields_find(&stored.fields, SLICE("ETag")),
                         http_fields_find(&response->fields, SLICE("ETag"))));
}

static void check_use(const struct http_head *response, const struct freshness *freshness,
                      const struct http_fields *request)
{
    struct cache_directives said = cache_directives_parse(&response->fields);
    struct cache_directives asked = cache_directives_parse(request);
    REQUIRE(!directives_have(&said, DIRECTIVE_PRIVATE));
    REQUIRE(freshness->lifetime_ns >= 0 && freshness_age_ns(freshness, NOW_NS) >= 0);
    bool is_stale = freshness_left_ns(freshness, NOW_NS) <= 0;
    if (directives_have(&said, DIRECTIVE_NO_CACHE) ||
        (is_stale && directives_have(&said, DIRECTIVE_MUST_REVALIDATE))) {
        REQUIRE(cache_policy_use(freshness, &asked, NOW_NS) == USE_IF_VALIDATED);
        REQUIRE(!cache_policy_covers_error(freshness, &asked, NEVER, NOW_NS));
    }
}

void fuzz_cache_head(struct slice input)
{
    AT_EXIT(arena_release) struct arena arena = {0};
    struct http_head response = {.status = 200 + take_byte(&input)};
    unsigned flags = take_byte(&input);
    response.fields = take_fields(&input, &arena);
    struct http_fields request = take_fields(&input, &arena);
    struct http_head not_modified = {.status = 304, .fields = take_fields(&input, &arena)};

    struct slice names;
    if (vary_names(&response.fields, &arena, &names) == 0)
        REQUIRE(vary_variant(names, &request, &arena).data);
    struct cache_context context = {.received_ns = NOW_NS,
                                    .received_wall_ns = 1700000000 * SECOND,
                                    .ttl_ns = flags & 1 ? NEVER : 0,
                                    .is_authorized = flags & 2};
    struct freshness freshness;
    if (!cache_policy_admits(&response, &context, &freshness))
        return;
    check_use(&response, &freshness, &request);
    check_stored(&response, &freshness, &not_modified, &arena);
}
