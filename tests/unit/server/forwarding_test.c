#include "tests/unit/support/unit.h"

#include "server/lifecycle/generation.h"
#include "server/listener/connection.h"
#include "server/listener/listener.h"
#include "server/request/exchange.h"

/* A request with these lines of one field, from the trusted proxy 10.0.0.1. */
static struct forwarding forwarding_of(struct arena *arena, enum http_name name, struct slice lines)
{
    struct ip_range range;
    assert_true(ip_range_parse(SLICE("10.0.0.0/8"), &range));
    struct server_config config = {.trusted_proxies = {&range, 1}};
    struct listener listener = {.binding = &(struct listener_binding){
                                    .generation = &(struct generation){.config = &config}}};
    struct connection connection = {
        .listener = &listener, .stream = &connection.socket.stream, .trusted = true};
    connection.socket.stream.socket = &connection.socket;
    assert_true(ip_parse(SLICE("10.0.0.1"), &connection.peer.ip));

    struct exchange exchange = {.connection = &connection, .arena = arena};
    while (lines.size) {
        struct http_field field = {.value = slice_split(&lines, '\n'), .known = name};
        assert_int_equal(http_fields_append(&exchange.request.fields, arena, field), 0);
    }
    assert_int_equal(forwarding_begin(&exchange), 0);
    return exchange.forwarding;
}

TEST(the_client_is_the_rightmost_hop_that_is_not_trusted)
{
    static const char *const cases[][2] = {
        {"", "10.0.0.1"},
        {"192.0.2.1, 192.0.2.2,10.0.0.2", "192.0.2.2"},
        {"192.0.2.1\n192.0.2.2, 10.0.0.3\n\n10.0.0.2, ,", "192.0.2.2"},
        {"10.0.0.3, 10.0.0.2", "10.0.0.3"},
        {"192.0.2.1, unknown, 10.0.0.2", "10.0.0.2"},
        {"192.0.2.1:4000, ::ffff:10.0.0.2", "192.0.2.1"},
        {"[2001:DB8::1]:4000", "2001:db8::1"},
    };
    ARENA(arena, 1024);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_slice_equal(
            forwarding_of(&arena, HTTP_FORWARDED_FOR, slice_of(cases[i][0])).client_text,
            cases[i][1]);
}

TEST(the_first_scheme_tells_whether_the_client_is_secure)
{
    ARENA(arena, 1024);
    assert_true(forwarding_of(&arena, HTTP_FORWARDED_PROTO, SLICE("HTTPS, http")).secure);
    assert_false(forwarding_of(&arena, HTTP_FORWARDED_PROTO, SLICE("http, https")).secure);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_client_is_the_rightmost_hop_that_is_not_trusted),
        cmocka_unit_test(the_first_scheme_tells_whether_the_client_is_secure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
