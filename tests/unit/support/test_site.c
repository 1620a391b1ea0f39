#include "tests/unit/support/test_site.h"

#include "tests/unit/support/configuration.h"

#include "server/dispatch/dispatch.h"
#include "server/request/route_builder.h"

void test_site_load(struct test_site *site, const char *yaml)
{
    TEXT(whole);
    text_format(&whole, "listeners: 8080\n%s", yaml);
    DIAGNOSTICS(diagnostics);
    struct server_config *config = parse_configuration("t.yaml", text_slice(&whole), &diagnostics);
    diagnostics_print(&diagnostics);
    assert_non_null(config);

    struct generation *next = generation_create(config);
    server_config_free(config);
    generation_build_routes(next, site->generation, &diagnostics);
    assert_int_equal(diagnostics.error_count, 0);
    for (size_t i = 0; i < next->route_count; i++)
        route_start_states(&next->routes[i]);
    if (site->generation)
        component_discard(&site->generation->component);
    site->generation = next;
}

static void forget_request(struct test_site *site)
{
    text_release(&site->memory.written);
    arena_release(&site->arena);
}

void test_site_close(struct test_site *site)
{
    forget_request(site);
    component_discard(&site->generation->component);
}

/* Returns the body. */
static struct slice parse_request(struct slice text, struct http_head *head, struct arena *arena)
{
    head->target = slice_split(&text, '\n');
    head->method = slice_split(&head->target, ' ');
    head->authority = SLICE("weft.test");
    for (struct slice line; (line = slice_split(&text, '\n')).size > 0;) {
        struct slice name = slice_split(&line, ':');
        if (http_name_of(name) == HTTP_HOST)
            head->authority = slice_trim(line);
        else
            assert_ok(http_fields_add(&head->fields, arena, name, slice_trim(line)));
    }
    if (text.size > 0)
        http_head_set_length(head, text.size);
    return text;
}

const char *test_site_ask(struct test_site *site, const char *request)
{
    static const _Atomic uint64_t not_draining = NEVER;
    forget_request(site);
    site->client = (struct client){
        .fd = -1, .listener_name = "test", .idle_until_ns = &not_draining, .extras = &site->extras};
    assert_true(ip_parse(slice_of(site->peer ? site->peer : "192.0.2.1"), &site->client.peer.ip));
    site->exchange = (struct exchange){
        .arena = &site->arena, .client = &site->client, .channel = &site->memory.channel};
    struct slice body = parse_request(slice_of(request), &site->exchange.original, &site->arena);
    memory_channel_init(&site->memory, &site->exchange.original, body, &site->arena);

    dispatch_request(&site->exchange, &site->generation->site);
    return site->memory.written.data ? site->memory.written.data : "";
}
