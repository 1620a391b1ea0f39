/* A route's `rate_limit`: an allowance for each client, for each value of a key, or for all. */
#include "server/filter/filters.h"

#include "base/hash/siphash.h"
#include "server/filter/rate_table.h"
#include "server/request/variable.h"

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
static int charge_client(struct allowances *allowances, struct exchange *exchange)
{
    const struct ip *ip = &exchange->forwarding.client.ip;
    struct slice network = {(const char *)ip->bytes,
                            ip->family == IP_V6 ? IP_V6_NETWORK_SIZE : IP_V6_SIZE};
    return charge(allowances, exchange, siphash(allowances->secrets.address, network));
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

static int on_request(const struct filter *filter, struct exchange *exchange)
{
    struct allowances *allowances = ((const struct rate_limit *)filter)->allowances;
    const struct rate_limit_config *config = &exchange->route->config->rate_limit;
    if (config->by == RATE_BY_ROUTE)
        return charge(allowances, exchange, 0);
    return config->header.name ? charge_values(allowances, exchange, &config->key)
                               : charge_client(allowances, exchange);
}

const struct filter *rate_limit_filter(struct route_builder *builder)
{
    static const struct route_state_type type = {sizeof(struct allowances), start, stop};
    if (builder->config->rate_limit.rate.interval_ns == 0)
        return NULL;
    return &ROUTE_NEW(builder, struct rate_limit, {.on_request = on_request},
                      route_builder_state(builder, &type))
                ->filter;
}
