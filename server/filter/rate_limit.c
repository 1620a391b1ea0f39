#include "server/filter/rate_limit.h"

#include "base/clock.h"
#include "base/hash/siphash.h"
#include "base/memory.h"
#include "server/filter/rate_table.h"
#include "server/request/exchange.h"

#include <pthread.h>

enum { IP_V6_NETWORK_SIZE = 8, HOST_KEY_SIZE = 256, VALUE_LIMIT = 16 };

struct rate_limit {
    const struct rate_limit_config *config;
    struct slice header; /* empty for none */
    /* There are two, so that no header's value can spend the allowance of an address. */
    struct {
        struct siphash_key address, value;
    } secrets;
    pthread_mutex_t lock;
    struct rate_table table;
};

struct rate_limit *rate_limit_create(const struct rate_limit_config *config)
{
    if (!config->rate.interval_ns)
        return NULL;
    struct rate_limit *limit = must(memory_exclusive(sizeof *limit));
    limit->config = config;
    if (config->header.name)
        limit->header = slice_of(config->header.name);
    arc4random_buf(&limit->secrets, sizeof limit->secrets);
    pthread_mutex_init(&limit->lock, NULL);
    rate_table_init(&limit->table, config->rate.interval_ns, config->burst);
    return limit;
}

void rate_limit_destroy(struct rate_limit *limit)
{
    if (!limit)
        return;
    rate_table_destroy(&limit->table);
    pthread_mutex_destroy(&limit->lock);
    free(limit);
}

static void charge(struct rate_limit *limit, struct exchange *exchange, uint64_t hash)
{
    pthread_mutex_lock(&limit->lock);
    uint64_t wait_ns = rate_table_take(&limit->table, hash, exchange->began_ns);
    pthread_mutex_unlock(&limit->lock);
    if (wait_ns == 0)
        return;
    exchange->retry_after_s = (unsigned)((wait_ns + SECOND - 1) / SECOND);
    exchange_fail(exchange, FAILURE_RATE_LIMITED, NULL);
}

/* An IPv6 client can take any address in its /64. */
static void charge_client(struct rate_limit *limit, struct exchange *exchange)
{
    const struct ip *ip = &exchange->forwarding.client.ip;
    struct slice network = {(const char *)ip->bytes,
                            ip->family == IP_V6 ? IP_V6_NETWORK_SIZE : IP_V6_SIZE};
    charge(limit, exchange, siphash(limit->secrets.address, network));
}

/* All the spellings of a host count as one. */
static bool charge_host(struct rate_limit *limit, struct exchange *exchange)
{
    char lower[HOST_KEY_SIZE];
    struct slice host = slice_first(http_authority_host(exchange->request.authority), sizeof lower);
    host = slice_chop(host, '.');
    if (host.size == 0)
        return false;
    for (size_t i = 0; i < host.size; i++)
        lower[i] = ascii_lower(host.data[i]);
    charge(limit, exchange, siphash(limit->secrets.value, (struct slice){lower, host.size}));
    return true;
}

static bool is_among(struct slice value, const struct slice *others, size_t count)
{
    while (count > 0 && !slice_equals(others[count - 1], value))
        count--;
    return count > 0;
}

/* There is no telling which of several values the upstream will believe, so each pays. Returns
 * whether there was any. */
static bool charge_header(struct rate_limit *limit, struct exchange *exchange)
{
    if (slice_equals_ignoring_case(limit->header, SLICE("Host")))
        return charge_host(limit, exchange);
    const struct http_fields *fields = &exchange->request.fields;
    struct slice charged[VALUE_LIMIT];
    size_t count = 0;
    for (uint32_t i = 0; i < fields->count && !exchange->failure; i++) {
        const struct http_field *field = &fields->items[i];
        if (field->value.size == 0 || !slice_equals_ignoring_case(field->name, limit->header) ||
            is_among(field->value, charged, count))
            continue;
        if (count == VALUE_LIMIT) {
            exchange_fail(exchange, FAILURE_BAD_REQUEST, "More than 16 keys for the rate limit");
        } else {
            charged[count++] = field->value;
            charge(limit, exchange, siphash(limit->secrets.value, field->value));
        }
    }
    return count > 0;
}

void rate_limit_apply(struct rate_limit *limit, struct exchange *exchange)
{
    if (limit->config->by == RATE_BY_ROUTE)
        charge(limit, exchange, 0);
    else if (limit->header.size == 0 || !charge_header(limit, exchange))
        charge_client(limit, exchange);
}
