#include "tests/unit/support/configuration.h"
#include "tests/unit/support/property.h"

#include "base/memory.h"
#include "base/strings/url_path.h"
#include "server/routing/router.h"

#include <ctype.h>

static struct server_config *load(const struct text *routes, struct router *router)
{
    DIAGNOSTICS(diagnostics);
    TEXT(yaml);
    text_format(&yaml, "listeners: 80\nroutes:\n%s", routes->data);
    struct server_config *config = parse_configuration("f", text_slice(&yaml), &diagnostics);
    diagnostics_print(&diagnostics);
    assert_non_null(config);
    router_init(router, config, &config->arena);
    return config;
}

static bool fits_host(const char *pattern, const char *host)
{
    size_t size = strlen(host), suffix = strlen(pattern) - 1;
    if (*pattern != '*')
        return strcmp(pattern, host) == 0;
    return size >= suffix && strcmp(host + size - suffix, pattern + 1) == 0;
}

static bool fits_prefix(const char *prefix, const char *path)
{
    size_t size = strlen(prefix);
    return strncmp(prefix, path, size) == 0 &&
           (prefix[size - 1] == '/' || !path[size] || path[size] == '/');
}

static size_t scan(const struct router *router, const char *method, const char *host,
                   const char *path)
{
    for (size_t i = 0; i < router->count; i++) {
        const struct match_config *match = &router->routes[i].match;
        bool has_host = match->hosts.count == 0;
        for (size_t j = 0; j < match->hosts.count; j++)
            has_host |= fits_host(match->hosts.items[j], host);
        bool has_path = match->paths.count + match->prefixes.count == 0;
        for (size_t j = 0; j < match->paths.count; j++)
            has_path |= strcmp(match->paths.items[j], path) == 0;
        for (size_t j = 0; j < match->prefixes.count; j++)
            has_path |= fits_prefix(match->prefixes.items[j], path);
        if (has_host && has_path &&
            (!match->methods.count || strcmp(match->methods.items[0], method) == 0))
            return i;
    }
    return router->count;
}

static const char *const hosts[] = {"a", "b", "a.a", "b.a", "ba", "a.b.a", "b.b.a", "a.b"};
static const char *const paths[] = {"/",     "/a",     "/a/",  "/ab", "/a/b",
                                    "/a/b/", "/a/b/a", "/b/a", "/b",  "/a/a"};
static const char *const methods[] = {"GET", "PUT"};

static void add_random_route(struct text *routes, struct random *random)
{
    static const char *const wildcards[] = {"", "*."}, *const keys[] = {"path", "prefix"};
    text_add(routes, SLICE("- {origin: true, match: {"));
    if (random_below(random, 4))
        text_format(routes, "host: ['%s%s', '%s'], ", PICK(random, wildcards), PICK(random, hosts),
                    random_below(random, 20) ? PICK(random, hosts) : "*");
    if (random_below(random, 8))
        text_format(routes, "%s: [%s, %s], ", PICK(random, keys), PICK(random, paths),
                    PICK(random, paths));
    if (random_below(random, 2))
        text_format(routes, "method: %s", PICK(random, methods));
    text_add(routes, SLICE("}}\n"));
}

static void respell_host(struct text *into, const char *host, struct random *random)
{
    static const char *const endings[] = {"", ".", ":80", ".:", ":08080"};
    for (; *host; host++)
        text_format(into, "%c", random_below(random, 2) ? *host : toupper(*host));
    text_add(into, slice_of(PICK(random, endings)));
}

/* In a way that all servers read alike. */
static void respell_path(struct text *into, const char *path, struct random *random)
{
    static const char *const slashes[] = {"/",     "/",      "//",           "/./",
                                          "/%2e/", "/x/../", "/a/b/%2E./../"};
    static const char *const queries[] = {"", "", "?", "?/../b%"};
    for (; *path; path++) {
        if (*path == '/')
            text_add(into, slice_of(PICK(random, slashes)));
        else
            text_format(into, random_below(random, 4) ? "%c" : "%%%x", *path);
    }
    text_add(into, slice_of(PICK(random, queries)));
}

static void check_request(const struct router *router, struct random *random)
{
    const char *method = PICK(random, methods), *host = PICK(random, hosts);
    const char *path = PICK(random, paths);
    TEXT(authority);
    TEXT(target);
    respell_host(&authority, host, random);
    respell_path(&target, path, random);
    struct http_head request = {slice_of(method), text_slice(&target),
                                .authority = text_slice(&authority)};
    ARENA(arena, 256);
    struct route_choice choice;
    assert_int_equal(
        router_choose(router, &(struct route_query){&request, .arena = &arena}, &choice), 0);
    assert_int_equal(choice.route, scan(router, method, host, path));
}

PROPERTY(the_index_chooses_as_a_scan_in_order_does_however_a_request_is_spelt, 300)
{
    TEXT(routes);
    for (uint64_t left = 1 + random_below(random, 40); left > 0; left--)
        add_random_route(&routes, random);
    struct router router;
    struct server_config *config = load(&routes, &router);
    for (int i = 0; i < 200; i++)
        check_request(&router, random);
    server_config_free(config);
}

static void count_candidates(const struct candidate *candidate, void *count)
{
    for (; candidate; candidate = candidate->next)
        ++*(size_t *)count;
}

TEST(a_search_among_ten_thousand_routes_meets_only_those_that_fit)
{
    TEXT(routes);
    for (int i = 0; i < 10000; i++)
        text_format(&routes, "- {origin: true, match: {host: '*.h%d', prefix: /p%d}}\n", i / 100,
                    i % 100);
    struct router router;
    struct server_config *config = load(&routes, &router);
    size_t count = 0;
    route_index_search(&router.index, SLICE("www.h99"), SLICE("/p99/a"), count_candidates, &count);
    assert_int_equal(count, 1);
    server_config_free(config);
}

/* What is left when a prefix is stripped means what it did behind that prefix. */
static void check_rests(struct slice raw, unsigned interpretation, struct slice normal)
{
    char storage[64];
    for (size_t depth = 0; normal.size > 1; depth++) {
        struct slice rest = path_after(raw, interpretation, storage, depth);
        struct path path;
        assert_int_equal(path_normalise(rest, interpretation, storage, &path), 0);
        if (!slice_equals(path.text, normal))
            fail_msg("%.*s after %zu is %.*s", SLICE_FORMAT(raw), depth, SLICE_FORMAT(rest));
        do
            normal = slice_after(normal, 1);
        while (normal.size > 0 && normal.data[0] != '/');
    }
}

PROPERTY(a_normal_path_is_no_longer_than_the_raw_one_and_a_plain_one_is_normal, 50000)
{
    static const char *const pieces[] = {"/", "/", ".", "..", "a", "%2e", "%2f", "\\", ";", "%25"};
    TEXT(raw);
    text_add(&raw, SLICE("/"));
    for (uint64_t left = random_below(random, 9); left > 0; left--)
        text_add(&raw, slice_of(PICK(random, pieces)));
    char *storage = must(malloc(raw.size));
    struct path path;
    unsigned interpretation = (unsigned)random_below(random, PATH_INTERPRETATIONS);
    if (path_normalise(text_slice(&raw), interpretation, storage, &path) == 0) {
        check_rests(text_slice(&raw), interpretation, path.text);
        assert_in_range(path.text.size, 1, raw.size);
        assert_null(memmem(storage, path.text.size, "//", 2));
        assert_null(memmem(storage, path.text.size, "/../", 4));
    }
    if (path_is_plain(text_slice(&raw)))
        assert_slice_equal(path.text, raw.data);
    free(storage);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        property_test(the_index_chooses_as_a_scan_in_order_does_however_a_request_is_spelt),
        cmocka_unit_test(a_search_among_ten_thousand_routes_meets_only_those_that_fit),
        property_test(a_normal_path_is_no_longer_than_the_raw_one_and_a_plain_one_is_normal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
