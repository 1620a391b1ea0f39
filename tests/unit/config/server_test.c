#include "tests/unit/support/configuration.h"
#include "tests/unit/support/unit.h"

#include "base/clock.h"
#include "base/memory.h"
#include "config/server/server.h"
#include "config/yaml/document.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define LISTENERS "listeners: 80\n"
#define ROUTES "routes: {origin: true}\n"
#define WORDS(...) ((char *[]){__VA_ARGS__, NULL})

static void assert_errors(const struct diagnostics *diagnostics, const char *expected)
{
    TEXT(lines);
    diagnostics_write_errors(diagnostics, &lines);
    assert_slice_equal(text_slice(&lines), expected);
}

/* The configuration is NULL unless `expected` is empty. */
static struct server_config *from_text(const char *yaml, const char *expected)
{
    DIAGNOSTICS(diagnostics);
    struct server_config *config = parse_configuration("etc/f", slice_of(yaml), &diagnostics);
    assert_errors(&diagnostics, expected);
    assert_int_equal(!config, *expected != '\0');
    return config;
}

static struct server_config *from_flags(const struct syntax *syntax, char *const *words,
                                        const char *expected)
{
    AT_EXIT(arguments_release) struct arguments arguments;
    assert_int_equal(arguments_parse(&arguments, syntax, words, &(struct problem){0}), 0);
    DIAGNOSTICS(diagnostics);
    struct server_config *config =
        (syntax == &serve_syntax   ? server_config_for_serve
         : syntax == &proxy_syntax ? server_config_for_proxy
                                   : server_config_for_origin)(&arguments, &diagnostics);
    assert_errors(&diagnostics, expected);
    return config;
}

static void assert_defaults(const struct server_config *config)
{
    assert_string_equal(location_format(&config->admin.address.location).text, "127.0.0.1:9901");
    assert_true(config->admin.address.enabled && !config->admin.given);
    assert_false(config->listeners.items->tls.enabled);
    assert_int_equal(config->listeners.items->timeouts.keepalive_ns, 75 * SECOND);
    assert_true(config->upstreams.items->tls.verify);
    assert_int_equal(config->upstreams.items->pool.max_idle, 8192);
    assert_int_equal(config->routes.items->deadline_ns, NEVER);
    assert_int_equal(config->routes.items->timeouts.connect_ns, 5 * SECOND);
}

TEST(files_and_flags_have_the_same_defaults)
{
    struct server_config *configs[] = {
        must(from_text(LISTENERS "upstreams: {app: 3000}\nroutes: {proxy: app}", "")),
        must(from_flags(&proxy_syntax, WORDS(":3000"), "")),
    };
    for (size_t i = 0; i < COUNT_OF(configs); i++) {
        assert_defaults(configs[i]);
        assert_string_equal(configs[i]->upstreams.items->servers.items->url.authority,
                            "localhost:3000");
        server_config_free(configs[i]);
    }
}

TEST(keys_reach_their_members)
{
    struct server_config *config = from_text(
        "workers: 3\nadmin: off\naccess_log: off\n"
        "listeners:\n"
        "  - {address: 80, half_close: yes}\n"
        "  - {address: 443, name: safe, tls: {certificates: [both.pem, {cert: /c, key: k}]}}\n"
        "upstreams: {a: 1, b: {servers: ['https://b'], tls: {ca: ca.pem}}}\n"
        "routes:\n"
        "  - {match: {host: Example.COM., listener: safe}, proxy: b, timeouts: {idle: off}}\n"
        "  - {name: gone, respond: {status: 410, headers: {X-Why: ' old '}}}\n"
        "  - origin: {capacity: 8}\n",
        "");
    assert_int_equal(config->workers, 3);
    assert_true(config->admin.given && !config->admin.address.enabled);
    assert_true(config->listeners.items[0].half_close);
    const struct certificate_config *certificates =
        config->listeners.items[1].tls.certificates.items;
    assert_string_equal(certificates[0].key, "etc/both.pem");
    assert_string_equal(certificates[1].cert, "/c");

    const struct route_config *routes = config->routes.items;
    assert_string_equal(routes[0].match.hosts.items[0], "example.com");
    assert_int_equal(routes[0].match.listener_index, 1);
    assert_int_equal(routes[0].upstream_index, 1);
    assert_int_equal(routes[0].timeouts.idle_ns, NEVER);
    assert_int_equal(routes[1].action, ROUTE_RESPOND);
    assert_string_equal(routes[1].respond.headers.items->name, "X-Why");
    assert_slice_equal(routes[1].respond.headers.items->value.tail, "old");
    assert_string_equal(routes[2].name, "route-3");
    assert_int_equal(routes[2].action, ROUTE_ORIGIN);
    assert_int_equal(routes[2].origin.capacity, 8);

    DIAGNOSTICS(later);
    diagnostics_error(&later, POSITION_OF(&certificates[1], key), "unreadable");
    assert_errors(&later, "etc/f:6:79: unreadable\n");
    server_config_free(config);
}

TEST(every_mistake_is_told_once_and_in_the_files_order)
{
    from_text(
        "routes:\n"
        "  - {name: a, proxy: ap, timeouts: &slow {idle: 5}}\n"
        "  - {name: a, orign: true, timeouts: *slow}\n"
        "  - {deadline: [1s]}\n"
        "upstreams: {app: {sevrers: [1]}}\n"
        "listeners: [80, ':80', {name: }]\n"
        "\"\\e[2J\": 1\n",
        "etc/f:2:22: no upstream is named \"ap\"; did you mean \"app\"?\n"
        "etc/f:2:49: idle: \"5\" needs a unit, as in 5s or 5ms\n"
        "etc/f:3:12: the name \"a\" is taken by the route on line 2\n"
        "etc/f:3:15: unknown key \"orign\"; did you mean \"origin\"?\n"
        "etc/f:4:5: a route needs one of proxy, files, php, respond, redirect and origin\n"
        "etc/f:4:16: deadline must be a single value, not a list\n"
        "etc/f:5:19: unknown key \"sevrers\"; did you mean \"servers\"?\n"
        "etc/f:6:17: :80 is already taken by the listener on 127.0.0.1:80\n"
        "etc/f:6:24: the key \"address\" is missing\n"
        "etc/f:6:31: name has no value\n"
        "etc/f:7:1: unknown key \"\\x1b[2J\"; valid here: include, workers, admin, access_log, "
        "tracing, shutdown, user, server_timing, dns, acme, buffers, cache, trusted_proxies, "
        "max_connections, listeners, upstreams, defaults, routes\n");
}

TEST(a_value_that_could_not_be_read_is_not_judged_as_a_zero)
{
    from_text(LISTENERS "routes:\n"
                        "  - {origin: true, rate_limit: '${WEFT_UNSET}'}\n"
                        "  - {origin: true, rate_limit: {rate: *rate}}\n",
              "etc/f:3:32: the environment variable WEFT_UNSET is not set: set it, or write "
              "${WEFT_UNSET:-default}\n"
              "etc/f:4:39: *rate needs an anchor &rate on a value that ends before it\n");
}

TEST(settings_that_cannot_work_are_refused)
{
    static const char *const cases[][2] = {
        {"- 1", "the top level must be a map"},
        {LISTENERS "routes: []", "routes cannot be empty"},
        {LISTENERS ROUTES "admin: 80", "already taken"},
        {LISTENERS ROUTES "upstreams: {a: {servers: 1, tls: {verify: no}}}", "tls has no effect"},
        {LISTENERS ROUTES "upstreams: {a: {servers: 'https://a', tls: {verify: no, ca: c}}}",
         "ca has no effect"},
        {LISTENERS ROUTES "upstreams: {a: {servers: 1, pool: {max_idle: 0, idle_timeout: 1s}}}",
         "idle_timeout has no effect"},
        {ROUTES "listeners: {address: 1, timeouts: {handshake: 1s}}", "handshake has no effect"},
        {ROUTES "listeners: {address: 1, tls: {}}", "tls needs certificates"},
        {ROUTES "listeners: {address: 1, tls: {certificates: c, self_signed: on}}", "no effect"},
        {LISTENERS "routes: {origin: true, respond: 200}", "only one of"},
        {LISTENERS "routes: {origin: false}", "has no effect"},
        {LISTENERS "routes: {origin: true, timeouts: {connect: 1s}}", "connect has no effect"},
        {LISTENERS "routes: {origin: true, deadline: 0s}", "no time at all"},
        {LISTENERS "routes: {origin: true, match: {prefix: v1}}", "must start with a slash"},
        {LISTENERS "routes: {origin: true, match: {host: 'a:80'}}", "a host alone"},
        {LISTENERS "routes: {origin: true, match: {listener: web}}", "no listener is named"},
        {LISTENERS "routes: {respond: 101}", "the least is 200"},
        {LISTENERS "routes: {respond: {status: 204, body: x}}", "body has no effect"},
        {LISTENERS "routes: {respond: {headers: {content-length: 1}}}", "framing"},
        {LISTENERS "routes: {respond: {headers: {a b: 1}}}", "not a header name"},
        {LISTENERS "routes: {respond: {headers: {a: \"1\\r\\nb: 2\"}}}", "line break"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        DIAGNOSTICS(diagnostics);
        TEXT(lines);
        assert_null(parse_configuration("f", slice_of(cases[i][0]), &diagnostics));
        diagnostics_write_errors(&diagnostics, &lines);
        if (diagnostics.error_count != 1 || !strstr(lines.data, cases[i][1]))
            fail_msg("wanted only \"%s\", got %s", cases[i][1], lines.data);
    }
}

TEST(ten_thousand_routes_find_their_upstreams)
{
    enum { COUNT = 10000 };
    TEXT(yaml);
    text_add(&yaml, SLICE(LISTENERS "upstreams:\n"));
    for (int i = 0; i < COUNT; i++)
        text_format(&yaml, "  u%d: 3000\n", i);
    text_add(&yaml, SLICE("routes:\n"));
    for (int i = 0; i < COUNT; i++)
        text_format(&yaml, "  - {match: {prefix: /%d}, proxy: u%d}\n", i, COUNT - 1 - i);

    struct server_config *config = from_text(yaml.data, "");
    for (int i = 0; i < COUNT; i++)
        assert_int_equal(config->routes.items[i].upstream_index, COUNT - 1 - i);
    server_config_free(config);
}

static unsigned workers_served(char *const *words)
{
    struct server_config *config = from_flags(&serve_syntax, words, "");
    unsigned workers = config->workers;
    server_config_free(config);
    return workers;
}

TEST(workers_come_from_the_flag_then_the_environment_then_the_file)
{
    char path[] = "/tmp/weft-config-XXXXXX";
    int file = mkstemp(path);
    assert_true(dprintf(file, LISTENERS ROUTES "workers: 3\n") > 0);
    close(file);
    unsetenv("WEFT_WORKERS");
    assert_int_equal(workers_served(WORDS(path)), 3);
    setenv("WEFT_WORKERS", "5", 1);
    assert_int_equal(workers_served(WORDS(path)), 5);
    assert_int_equal(workers_served(WORDS(path, "--workers=auto")), 0);
    unsetenv("WEFT_WORKERS");
    unlink(path);
}

TEST(the_built_in_configuration_proxies_to_its_own_origin)
{
    struct server_config *config = from_flags(&serve_syntax, WORDS("--"), "");
    assert_defaults(config);
    const struct route_config *routes = config->routes.items;
    assert_int_equal(routes[0].action, ROUTE_ORIGIN);
    assert_int_equal(routes[1].action, ROUTE_PROXY);
    assert_true(location_overlaps(
        &config->listeners.items[routes[0].match.listener_index].address,
        &config->upstreams.items[routes[1].upstream_index].servers.items->url.location));
    server_config_free(config);
}

TEST(flags_reach_their_members)
{
    struct server_config *config =
        from_flags(&proxy_syntax,
                   WORDS("https://a", "b:1", "-k", "--listen=1", "--listen=2", "--cert=c",
                         "--deadline=2s", "--admin=3"),
                   "");
    assert_true(config->admin.given);
    assert_string_equal(config->listeners.items[1].tls.certificates.items->key, "c");
    assert_int_equal(config->upstreams.items->servers.count, 2);
    assert_false(config->upstreams.items->tls.verify);
    assert_string_equal(config->routes.items->name, "proxy");
    assert_int_equal(config->routes.items->deadline_ns, 2 * SECOND);
    server_config_free(config);

    config = from_flags(&origin_syntax, WORDS("--capacity=8", "--self-signed"), "");
    assert_int_equal(config->admin.address.location.port, 9902);
    assert_int_equal(config->listeners.items->address.port, 8081);
    assert_true(config->listeners.items->tls.enabled && config->listeners.items->tls.self_signed);
    assert_int_equal(config->routes.items->origin.capacity, 8);
    server_config_free(config);
}

TEST(errors_in_flags_name_the_flag)
{
    assert_null(from_flags(&proxy_syntax, WORDS("app", "--key=k", "-k", "--admin=8080"),
                           "--key: needs --cert\n"
                           "UPSTREAM: \"app\" has no port: write HOST:PORT\n"
                           "--insecure: has no effect, since no upstream starts with https://\n"
                           "--admin: 127.0.0.1:8080 is already taken by the listener on "
                           "127.0.0.1:8080\n"));
}

TEST(the_manual_has_the_current_reference_and_valid_examples)
{
    TEXT(path);
    struct slice root = slice_of(__FILE__);
    root.size -= strlen("tests/unit/config/server_test.c");
    text_format(&path, "%.*sdocs/reference/configuration.md", SLICE_FORMAT(root));
    DIAGNOSTICS(diagnostics);
    TEXT(manual);
    assert_true(document_read(path.data, &manual, &diagnostics));
    TEXT(reference);
    server_config_write_reference(&reference);
    if (!strstr(manual.data, reference.data))
        fail_msg("put the output of `weft help configuration` between the markers of %s",
                 path.data);

    for (char *example = manual.data; (example = strstr(example, "```yaml\n"));) {
        example += strlen("```yaml\n");
        char *end = strstr(example, "```");
        *end = '\0';
        server_config_free(from_text(example, ""));
        example = end + 1;
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(files_and_flags_have_the_same_defaults),
        cmocka_unit_test(keys_reach_their_members),
        cmocka_unit_test(every_mistake_is_told_once_and_in_the_files_order),
        cmocka_unit_test(a_value_that_could_not_be_read_is_not_judged_as_a_zero),
        cmocka_unit_test(settings_that_cannot_work_are_refused),
        cmocka_unit_test(ten_thousand_routes_find_their_upstreams),
        cmocka_unit_test(workers_come_from_the_flag_then_the_environment_then_the_file),
        cmocka_unit_test(the_built_in_configuration_proxies_to_its_own_origin),
        cmocka_unit_test(flags_reach_their_members),
        cmocka_unit_test(errors_in_flags_name_the_flag),
        cmocka_unit_test(the_manual_has_the_current_reference_and_valid_examples),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
