/* The keys of an upstream. */
#include "config/server/server_internal.h"

static const struct key server_keys[] = {
    VALUE_KEY("address", &value_server, struct upstream_server_config, url,
              "`HOST:PORT`, `unix:PATH`, or an `http://` or `https://` URL with no path",
              .required = true),
    VALUE_KEY("weight", VALUE_COUNT(1, 10000), struct upstream_server_config, weight,
              "Its share of the requests; each address of a name has this much", .fallback = "1"),
    VALUE_KEY("backup", &value_bool, struct upstream_server_config, backup,
              "Use this server only when no other can serve", .fallback = "false"),
    VALUE_KEY("drain", &value_bool, struct upstream_server_config, drain,
              "Send this server no new requests", .fallback = "false"),
    {0},
};

const struct schema upstream_server_schema = {sizeof(struct upstream_server_config), server_keys,
                                              .shorthand = true};

static void check_pool(struct decoder *decoder, void *settings)
{
    struct pool_config *pool = settings;
    if (!pool->max_idle && GIVEN(pool, idle_timeout_ns))
        diagnostics_error(decoder->diagnostics, POSITION_OF(pool, idle_timeout_ns),
                          "idle_timeout has no effect with max_idle: 0");
}

static const struct key pool_keys[] = {
    VALUE_KEY("idle_timeout", &value_timeout, struct pool_config, idle_timeout_ns,
              "How long an unused connection is kept", .fallback = "30s"),
    VALUE_KEY("max_idle", VALUE_COUNT(0, 1000000), struct pool_config, max_idle,
              "Unused connections kept, for each worker and server; 0 turns reuse off, and is the "
              "default with `protocol: fastcgi`",
              .fallback = "8192"),
    {0},
};

static const struct schema pool_schema = {sizeof(struct pool_config), pool_keys,
                                          .check = check_pool};

bool upstream_uses_tls(const struct upstream_config *upstream)
{
    for (size_t i = 0; i < upstream->servers.count; i++)
        if (upstream->servers.items[i].url.scheme == URL_HTTPS)
            return true;
    return false;
}

bool upstream_buffers(const struct upstream_config *upstream)
{
    if (GIVEN(upstream, buffer))
        return true;
    return GIVEN(upstream, buffers) ? upstream->buffers : upstream->protocol == UPSTREAM_FASTCGI;
}

size_t upstream_count_names(const struct upstream_config *upstream)
{
    size_t count = 0;
    for (size_t i = 0; i < upstream->servers.count; i++)
        count += upstream->servers.items[i].url.location.kind == HOST_NAME;
    return count;
}

static void check_upstream(struct decoder *decoder, void *settings)
{
    struct upstream_config *upstream = settings;
    if (GIVEN(upstream, tls) && !upstream_uses_tls(upstream) && !upstream->section.faulty)
        diagnostics_error(decoder->diagnostics, POSITION_OF(upstream, tls),
                          "tls has no effect, since no server starts with https://");
    if (GIVEN(upstream, queue) && upstream->concurrency == 0 && !upstream->section.faulty)
        diagnostics_error(decoder->diagnostics, POSITION_OF(upstream, queue),
                          "queue has no effect without concurrency");
    if (upstream->proxy_protocol != PROXY_PROTOCOL_OFF && upstream->protocol == UPSTREAM_H2)
        diagnostics_error(
            decoder->diagnostics, POSITION_OF(upstream, proxy_protocol),
            "proxy_protocol cannot go with protocol h2, whose connections clients share");
}

static const struct key upstream_keys[] = {
    SECTION_KEY("servers", &upstream_server_schema, struct upstream_config, servers,
                "Where its requests go", .shape = KEY_LIST, .required = true),
    VALUE_KEY("balance", VALUE_CHOICE("least_requests", "round_robin"), struct upstream_config,
              balance, "How a server is chosen", .fallback = "least_requests"),
    SECTION_KEY("balance", &hash_schema, struct upstream_config, hash,
                "Send requests with the same key to the same server"),
    VALUE_KEY("slow_start", &value_duration, struct upstream_config, slow_start_ns,
              "The time in which a new or recovered server rises to its weight", .fallback = "0s"),
    SECTION_KEY("health", &health_schema, struct upstream_config, health,
                "Check each server in the background"),
    VALUE_KEY("ejection", &value_bool, struct upstream_config, ejects,
              "Take out, for a while, a server that keeps failing requests", .fallback = "on"),
    SECTION_KEY("ejection", &ejection_schema, struct upstream_config, ejection,
                "The same, with other numbers"),
    VALUE_KEY("protocol", VALUE_CHOICE("http1", "h2", "fastcgi"), struct upstream_config, protocol,
              "What the servers speak; gRPC needs `h2`", .fallback = "http1"),
    VALUE_KEY("proxy_protocol", VALUE_CHOICE("off", "v1", "v2"), struct upstream_config,
              proxy_protocol,
              "Tell the client's address in a PROXY header; each request gets its own connection",
              .fallback = "off"),
    SECTION_KEY("tls", &upstream_tls_schema, struct upstream_config, tls,
                "For the `https://` servers"),
    SECTION_KEY("pool", &pool_schema, struct upstream_config, pool, "Reuse of connections"),
    VALUE_KEY("concurrency", &value_concurrency, struct upstream_config, concurrency,
              "How many requests its servers get at once, in all; `auto` finds that out",
              .fallback = "unlimited"),
    SECTION_KEY("queue", &queue_schema, struct upstream_config, queue,
                "For the requests over `concurrency`"),
    VALUE_KEY("buffer", &value_bool, struct upstream_config, buffers,
              "Hold bodies in weft, so that slow clients keep no server busy; by default only with "
              "`protocol: fastcgi`"),
    SECTION_KEY("buffer", &buffer_schema, struct upstream_config, buffer,
                "The same, with other bounds"),
    {0},
};

const struct schema upstream_schema = {
    sizeof(struct upstream_config),
    upstream_keys,
    .shorthand = true,
    .name = VALUE_KEY("name", &value_name, struct upstream_config, name, NULL),
    .check = check_upstream,
};
