/* An input is a list of headers, a line each. Every reader of a single header gets them all. */
#include "http/accept.h"
#include "http/cookie.h"
#include "http/deadline.h"
#include "http/grpc.h"
#include "http/trace_context.h"
#include "http/upgrade.h"
#include "load/http/cache_status.h"
#include "load/stats/server_timing.h"
#include "load/template/cookie_jar.h"
#include "server/request/exchange.h"
#include "tests/fuzz/target.h"

#include <math.h>

#define NOW_S 1.7e9

static struct http_fields copy_of(const struct http_fields *fields, struct arena *arena)
{
    struct http_fields copy;
    REQUIRE(http_fields_copy(&copy, fields, arena) == 0);
    return copy;
}

static void check_preferences(struct http_fields fields, struct arena *arena)
{
    struct slice encoding = SLICE("Accept-Encoding"), accept = SLICE("Accept");
    REQUIRE(http_preference(&fields, encoding, SLICE("gzip")) ==
            http_preference(&fields, encoding, SLICE("GZIP")));
    REQUIRE(http_fields_find(&fields, accept).data ||
            !http_preference(&fields, accept, SLICE("text/plain; version=0.0.4")));
    REQUIRE(http_vary_add(&fields, arena, encoding) == 0);
    size_t size = http_fields_find(&fields, SLICE("Vary")).size;
    REQUIRE(http_vary_add(&fields, arena, encoding) == 0);
    REQUIRE(http_fields_find(&fields, SLICE("Vary")).size == size);
}

/* No cookie of one site reaches another. */
static void check_cookies(const struct http_fields *fields, struct arena *arena)
{
    struct slice found = http_cookie_find(fields, SLICE("id"));
    REQUIRE(found.size == 0 || !memchr(found.data, ';', found.size));

    const struct cookie_url own = {SLICE("www.shop.co.uk:8443"), SLICE("/a/b?c"), true};
    const struct cookie_url other = {SLICE("www.bank.co.uk"), own.target, true};
    AT_EXIT(cookie_jar_release) struct cookie_jar jar = {0};
    struct slice line, sent = {0}, leaked = {0};
    for (uint32_t i = 0; (line = http_fields_next(fields, SLICE("Set-Cookie"), &i)).data;)
        REQUIRE(cookie_jar_take(&jar, line, &own, NOW_S) == 0 && jar.count <= COOKIE_LIMIT);
    REQUIRE(cookie_jar_write(&jar, &own, NOW_S, arena, &sent) == 0 && is_printable(sent, "\t"));
    REQUIRE(cookie_jar_write(&jar, &other, NOW_S, arena, &leaked) == 0 && leaked.size == 0);
}

static void check_trace(const struct http_fields *fields)
{
    struct trace_context context;
    if (!traceparent_read(fields, &context))
        return;
    REQUIRE(context.span_id && (context.trace_id.high || context.trace_id.low));
    char storage[TRACEPARENT_SIZE];
    size_t version_size = strlen("00"), ids_size = TRACEPARENT_SIZE - 2 * version_size;
    struct slice ids = slice_after(traceparent_format(&context, storage), version_size);
    REQUIRE(slice_starts_with(slice_after(http_fields_find(fields, TRACEPARENT), version_size),
                              slice_first(ids, ids_size)));
}

/* The next hop is never given more time than this one has. */
static void check_timeout(struct http_fields fields, struct arena *arena)
{
    uint64_t left_ns = http_timeout_of(&fields);
    if (left_ns != NEVER && http_timeout_set(&fields, arena, left_ns) == 0)
        REQUIRE(http_timeout_of(&fields) <= left_ns);
    http_timeout_remove(&fields);
    REQUIRE(http_timeout_of(&fields) == NEVER);
}

/* Only a trusted peer can name another client. */
static void check_forwarding(struct http_fields fields, const char *peer, struct arena *arena)
{
    struct ip_range proxies;
    struct client client = {.fd = -1};
    REQUIRE(ip_range_parse(SLICE("10.0.0.0/8"), &proxies));
    REQUIRE(ip_parse(slice_of(peer), &client.peer.ip));
    struct site site = {.trusted_proxies = {&proxies, 1}};
    struct exchange exchange = {.arena = arena, .client = &client, .original.fields = fields};
    REQUIRE(forwarding_begin(&exchange, &site) == 0);

    struct ip named;
    REQUIRE(ip_parse(exchange.forwarding.client_text, &named));
    REQUIRE(memcmp(&named, &exchange.forwarding.client.ip, sizeof named) == 0);
    REQUIRE(is_printable(exchange.forwarding.request_id, ""));
    if (!site_trusts(&site, &client.peer.ip))
        REQUIRE(slice_equals(exchange.forwarding.client_text, slice_of(peer)) &&
                !exchange.forwarding.secure &&
                !(exchange.original.fields.present & HTTP_PROXY_NAMES));
}

static void check_response(const struct http_fields *fields)
{
    struct grpc_status status;
    int result = grpc_status_find(fields, &(struct http_fields){0}, &status);
    REQUIRE((result == -ENOENT) == !http_fields_find(fields, GRPC_STATUS).data);
    enum cache_outcome outcome;
    if (cache_status_read(&(struct http_head){.status = 200, .fields = *fields}, &outcome))
        REQUIRE(http_fields_find(fields, SLICE("Cache-Status")).data);

    AT_EXIT(server_timing_release) struct server_timing timing = {0};
    struct timing_sums sums = {0};
    server_timing_parse(&timing, http_fields_find(fields, SLICE("Server-Timing")), &sums);
    for (size_t i = 0; i < COUNT_OF(sums.parts_ns); i++)
        REQUIRE(isfinite(sums.parts_ns[i]) && sums.parts_ns[i] >= 0);
}

void fuzz_headers(struct slice input)
{
    if (!is_printable(input, "\t\n")) /* the codecs refuse those */
        return;
    AT_EXIT(arena_release) struct arena arena = {0};
    struct http_fields fields = take_fields(&input, &arena);
    check_preferences(copy_of(&fields, &arena), &arena);
    check_cookies(&fields, &arena);
    check_trace(&fields);
    check_timeout(copy_of(&fields, &arena), &arena);
    check_forwarding(copy_of(&fields, &arena), "10.0.0.1", &arena);
    check_forwarding(copy_of(&fields, &arena), "192.0.2.1", &arena);
    check_response(&fields);
    struct slice protocol = http_fields_find(&fields, SLICE("Upgrade"));
    if (upgrade_is_protocol(protocol))
        REQUIRE(upgrade_covers(protocol, protocol));
}
