#include "tests/unit/support/configuration.h"
#include "tests/unit/support/unit.h"

#include "base/clock.h"
#include "config/server/server.h"

#define START "listeners: 80\nupstreams: {app: 81}\n"
#define CACHING(settings) START "routes: {proxy: app, cache: " settings "}\n"
#define STORE(settings) CACHING("true") "cache: " settings "\n"

static struct server_config *accepted(const char *yaml)
{
    DIAGNOSTICS(diagnostics);
    struct server_config *config = parse_configuration("f", slice_of(yaml), &diagnostics);
    assert_non_null(config);
    return config;
}

static void keys_reach_their_members(void **state)
{
    (void)state;
    struct server_config *config = accepted(CACHING(
        "{ttl: 1s, stale_if_error: 1m, key: '${request.path}', "
        "bypass: ['${cookie.a}', '${query.b}']}") "cache: {size: 8MiB, max_object: 1MiB}\n");
    const struct cache_config *cache = &config->routes.items[0].cache;
    assert_true(cache->enabled && config->cache.is_used);
    assert_int_equal(cache->ttl_ns, SECOND);
    assert_int_equal(cache->stale_if_error_ns, 60 * SECOND);
    assert_int_equal(cache->key.parts.count, 1);
    assert_int_equal(cache->bypass.count, 2);
    assert_int_equal(config->cache.size, 8 << 20);
    assert_int_equal(config->cache.max_object, 1 << 20);
    server_config_free(config);
}

static void defaults_reach_only_the_routes_that_can_cache_and_do_not_opt_out(void **state)
{
    (void)state;
    struct server_config *config = accepted(START "defaults: {cache: {ttl: 1s}}\nroutes:\n"
                                                  "- {match: {path: /a}, proxy: app}\n"
                                                  "- {match: {path: /b}, proxy: app, cache: off}\n"
                                                  "- origin: true\n");
    for (size_t i = 0; i < 3; i++)
        assert_int_equal(config->routes.items[i].cache.enabled, i == 0);
    assert_int_equal(config->cache.size, 256 << 20);
    server_config_free(config);

    config = accepted(START "defaults: {cache: true}\nroutes: {origin: true}\n");
    assert_false(config->cache.is_used);
    server_config_free(config);
}

static void what_cannot_be_meant_is_refused_with_its_cause(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {START "routes: {files: ., cache: true}\n", "without proxy or php"},
        {CACHING("1s"), "cache: {ttl: 1s}"},
        {CACHING("{key: $uri}"), "has no variable"},
        {CACHING("{key: '${match.1}'}"), "match.1"},
        {CACHING("{bypass: session}"), "is not a variable"},
        {CACHING("{bypass: 'x${cookie.a}'}"), "is not a variable"},
        {STORE("true"), "write cache on a route"},
        {STORE("{size: 256}"), "at least 1MiB"},
        {STORE("{max_object: 0}"), "would store nothing"},
        {STORE("{size: 8MiB, max_object: 9MiB}"), "larger than the size"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        DIAGNOSTICS(diagnostics);
        assert_null(parse_configuration("f", slice_of(cases[i][0]), &diagnostics));
        TEXT(lines);
        diagnostics_write_errors(&diagnostics, &lines);
        if (diagnostics.error_count != 1 || !strstr(lines.data, cases[i][1]))
            fail_msg("%s gave %s", cases[i][0], lines.data);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_reach_their_members),
        cmocka_unit_test(defaults_reach_only_the_routes_that_can_cache_and_do_not_opt_out),
        cmocka_unit_test(what_cannot_be_meant_is_refused_with_its_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
