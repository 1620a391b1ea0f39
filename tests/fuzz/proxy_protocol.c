/* An input is a byte that says in what steps the rest arrives, and the start of a connection. */
#include "net/proxy_protocol.h"
#include "tests/fuzz/target.h"
#include "tests/fuzz/wire.h"

static bool is_same_end(const struct ip_port *a, const struct ip_port *b)
{
    return memcmp(&a->ip, &b->ip, sizeof a->ip) == 0 && a->port == b->port;
}

static bool is_same(const struct proxy_header *a, const struct proxy_header *b)
{
    return a->kind == b->kind &&
           (a->kind != PROXY_RELAYED ||
            (is_same_end(&a->source, &b->source) && is_same_end(&a->destination, &b->destination)));
}

static void check_round_trip(unsigned version, const struct proxy_header *header)
{
    char storage[PROXY_HEADER_SIZE];
    struct slice written =
        proxy_header_format(version, header->source, header->destination, storage);
    struct proxy_header again;
    REQUIRE(proxy_header_parse(written, &again) == (ssize_t)written.size);
    REQUIRE(is_same(header, &again));
}

void fuzz_proxy_protocol(struct slice input)
{
    size_t step = take_byte(&input) + 1;
    struct proxy_header at_once, in_steps;
    ssize_t size = proxy_header_parse(input, &at_once);
    WIRE(client, .unread = input, .step = step);
    int result = proxy_header_read(wire_stream(&client), NEVER, &in_steps);

    if (size < 0) {
        REQUIRE(result == size);
    } else if (size == 0 || (size_t)size > input.size) {
        REQUIRE(result == (input.size ? -ERROR_TRUNCATED : -ERROR_CLOSED));
    } else {
        REQUIRE(result == 0 && is_same(&at_once, &in_steps));
        REQUIRE(stream_input(wire_stream(&client)).size + client.unread.size ==
                input.size - (size_t)size);
        for (unsigned version = 1; at_once.kind == PROXY_RELAYED && version <= 2; version++)
            check_round_trip(version, &at_once);
    }
}
