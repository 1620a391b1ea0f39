/* A route's `rate_limit`: an allowance for each client, for each value of a key, or for all. */
#include "server/filter/filters.h"

#include "base/hash/siphash.h"
#include "server/filter/rate_table.h"
#include "server/variable/variable.h"

#include <pthread.h>
#include <stdlib.h>

enum { IP_V6_NETWORK_SIZE = 8, VALUE_LIMIT = 16 };

struct allowances {
    /* There are two, so that no header's value can spend the allowance of an address. */
    struct {
        struct siphash_key address, value;
    } secrets;
    pthread_mutex_t lock;
    struct rate_table table;
};

struct rate_limit {
    struct filter filter;
    struct allowances *allowances;
};

static void start(void *state, const struct route_config *route)
{
    struct allowances *allowances = state;
    arc4random_buf(&allowances->secrets, sizeof allowances->secrets);
    pthread_mutex_init(&allowances->lock, NULL);
    rate_table_init(&allowances->table, route->rate_limit.rate.interval_ns,
                    route->rate_limit.burst);
}

static void stop(void *state)
{
    struct allowances *allowances = state;
    rate_table_destroy(&allowances->table);
    pthread_mutex_destroy(&allowances->lock);
}

static int charge(struct allowances *allowances, struct exchange *exchange, uint64_t hash)
{
    pthread_mutex_lock(&allowances->lock);
    uint64_t wait_ns = rate_table_take(&allowances->table, hash, exchange->began_ns);
    pthread_mutex_unlock(&allowances->lock);
    if (wait_ns == 0)
        return FILTER_CONTINUE;
    exchange->outcome.retry_after_s = (unsigned)((wait_ns + SECOND - 1) / SECOND);
    return exchange_fail(exchange, FAILURE_RATE_LIMITED, NULL);
}

/* An IPv6 client can take any address in its /64. */
static struct slice network_of(const struct exchange *exchange)
{
    const struct ip *ip = &exchange->forwarding.client.ip;
    return (struct slice){(const char *)ip->bytes,
                          ip->family == IP_V6 ? IP_V6_NETWORK_SIZE : IP_V6_SIZE};
}

static int charge_client(struct allowances *allowances, struct exchange *exchange)
{
    return charge(allowances, exchange, siphash(allowances->secrets.address, network_of(exchange)));
}

static bool is_among(struct slice value, const struct slice *others, size_t count)
{
    while (count > 0 && !slice_equals(others[count - 1], value))
        count--;
    return count > 0;
}

/* There is no telling which of several values the upstream will believe, so each pays. A request
 * with none counts by its client. */
static int charge_values(struct allowances *allowances, struct exchange *exchange,
                         const struct variable *key)
{
    struct slice charged[VALUE_LIMIT], value;
    size_t count = 0;
    struct variable_cursor cursor = {key, &exchange->original, 0};
    for (int found; (found = variable_next(&cursor, exchange, &value)) != 0;) {
        TRY(found);
        if (value.size == 0 || is_among(value, charged, count))
            continue;
        if (count == VALUE_LIMIT)
            return exchange_fail(exchange, FAILURE_BAD_REQUEST,
                                 "More than 16 keys for the rate limit");
        charged[count++] = value;
        TRY(charge(allowances, exchange, siphash(allowances->secrets.value, value)));
    }
    return count > 0 ? FILTER_CONTINUE : charge_client(allowances, exchange);
}

/* Each value is hashed by itself, so that "a" and "bc" are another key than "ab" and "c". */
static int charge_text(struct allowances *allowances, struct exchange *exchange,
                       const struct text_template *text)
{
    if (text->parts.count == 1 && text->parts.items[0].variable.kind == VARIABLE_HEADER)
        return charge_values(allowances, exchange, &text->parts.items[0].variable);
    uint64_t hashes[2] = {0};
    bool has_value = false;
    for (size_t i = 0; i < text->parts.count; i++) {
        const struct variable *variable = &text->parts.items[i].variable;
        struct slice value = network_of(exchange);
        if (variable->kind != VARIABLE_CLIENT_IP)
            TRY(variable_read(variable, exchange, &exchange->original, &value));
        has_value |= value.size > 0;
        hashes[1] = siphash(allowances->secrets.value, value);
        hashes[0] =
            siphash(allowances->secrets.value, (struct slice){(const char *)hashes, sizeof hashes});
    }
    return has_value ? charge(allowances, exchange, hashes[0])
                     : charge_client(allowances, exchange);
}

static int on_request(const struct filter *filter, struct exchange *exchange)
{
    struct allowances *allowances = ((const struct rate_limit *)filter)->allowances;
    const struct rate_limit_config *config = &exchange->route->config->rate_limit;
    if (config->by.subject == RATE_BY_ROUTE)
        return charge(allowances, exchange, 0);
    if (config->by.text.parts.count > 0)
        return charge_text(allowances, exchange, &config->by.text);
    return config->header.name ? charge_values(allowances, exchange, &config->key)
                               : charge_client(allowances, exchange);
}

static bool needs_identity(const struct route_config *route)
{
    const struct text_template *text = &route->rate_limit.by.text;
    for (size_t i = 0; i < text->parts.count; i++) {
        enum variable_kind kind = text->parts.items[i].variable.kind;
        if (kind == VARIABLE_AUTH_USER || kind == VARIABLE_JWT)
            return true;
    }
    return false;
}

static const struct filter *build(struct route_builder *builder)
{
    static const struct route_state_type type = {sizeof(struct allowances), start, stop};
    if (builder->config->rate_limit.rate.interval_ns == 0)
        return NULL;
    return &ROUTE_NEW(builder, struct rate_limit, {.on_request = on_request},
                      route_builder_state(builder, &type))
                ->filter;
}

const struct filter *rate_limit_filter(struct route_builder *builder)
{
    return needs_identity(builder->config) ? NULL : build(builder);
}

const struct filter *rate_limit_by_identity_filter(struct route_builder *builder)
{
    return needs_identity(builder->config) ? build(builder) : NULL;
}
