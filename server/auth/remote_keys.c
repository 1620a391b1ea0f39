#include "server/auth/remote_keys.h"

#include "base/hash/fingerprint.h"
#include "base/log.h"
#include "sched/latch.h"
#include "sched/runtime.h"
#include "server/upstream/fetch.h"

#define FETCH_TIMEOUT_NS (5 * SECOND)
#define FIRST_RETRY_NS SECOND
#define LONGEST_RETRY_NS (60 * SECOND)

/* Anybody can send a token with an unknown kid, so this bounds what they can do to the issuer. */
#define DEMAND_PAUSE_NS (2 * SECOND)

enum { JWKS_LIMIT = 1 << 20 };

struct remote_keys {
    struct component component;
    struct server_config *source; /* a reference, which keeps `config` alive */
    const struct jwt_config *config;
    struct tls_context *tls;
    struct metric *fetches;
    struct semaphore demand; /* gets a permit to start a fetch before its time */

    pthread_mutex_t lock;
    struct key_set *keys; /* NULL until a fetch has worked */
    bool is_fetching;     /* or about to */
    bool was_demanded;    /* the fetch that is under way */
    uint64_t next_demand_ns;
    struct list waiters;
};

struct waiter {
    struct link link;
    struct latch fetched;
};

struct remote_keys *remote_keys_of(struct component *component)
{
    return CONTAINER_OF(component, struct remote_keys, component);
}

static struct key_set *share_keys(struct remote_keys *remote)
{
    pthread_mutex_lock(&remote->lock);
    struct key_set *keys = key_set_share(remote->keys);
    pthread_mutex_unlock(&remote->lock);
    return keys;
}

static int download(const struct remote_keys *remote, struct key_set **keys,
                    struct problem *problem)
{
    const struct url *url = &remote->config->keys.url;
    ARENA(arena, 2048);
    FETCH(fetch, {.method = SLICE("GET"), .target = slice_of(url->target), .closes = true}, &arena,
          fiber_after(FETCH_TIMEOUT_NS), .body_limit = JWKS_LIMIT);
    struct http_fields *fields = &fetch.request.fields;
    /* The arena has room for these. */
    IGNORE(http_fields_add(fields, &arena, SLICE("User-Agent"), SLICE("weft")));
    IGNORE(http_fields_add(fields, &arena, SLICE("Accept"),
                           SLICE("application/jwk-set+json, application/json")));
    int result = url_fetch(url, remote->tls, &remote->source->dns, &fetch);
    if (result < 0)
        return problem_set(problem, result, "%s", fetch.cause);
    if (fetch.response.status != 200)
        return problem_set(problem, -EPROTO, "status %u", fetch.response.status);
    struct key_fault fault;
    result = key_set_parse_jwks(keys, text_slice(&fetch.body), &fault);
    return result < 0 ? problem_set(problem, result, "%s", fault.problem.text) : 0;
}

/* `keys` is NULL after a failure. */
static void end_fetch(struct remote_keys *remote, struct key_set *keys)
{
    pthread_mutex_lock(&remote->lock);
    struct key_set *old = keys ? remote->keys : NULL;
    remote->keys = keys ?: remote->keys;
    if (remote->was_demanded)
        remote->next_demand_ns = fiber_after(DEMAND_PAUSE_NS);
    remote->is_fetching = remote->was_demanded = false;
    for (struct link *link; (link = list_pop(&remote->waiters));)
        latch_open(&CONTAINER_OF(link, struct waiter, link)->fetched);
    pthread_mutex_unlock(&remote->lock);
    key_set_release(old);
}

static int refresh(struct remote_keys *remote)
{
    struct key_set *keys = NULL;
    struct problem problem;
    int result = download(remote, &keys, &problem);
    end_fetch(remote, keys);
    TRY(scope_check());
    metric_count(remote->fetches, result == 0 ? IO_RESULT_OK : IO_RESULT_ERROR);
    if (result < 0)
        log_warning("cannot use the keys at %s: %s%s", remote->config->keys.text, problem.text,
                    remote->keys ? "; keeping the last ones" : "");
    return result;
}

/* Parks until the time has come or a request cannot wait for it, and marks the fetch as begun. */
static int await_occasion(struct remote_keys *remote, uint64_t due_ns)
{
    int result = semaphore_acquire(&remote->demand, due_ns);
    if (result != -ETIME)
        return result;
    pthread_mutex_lock(&remote->lock);
    bool has_permit = remote->was_demanded;
    remote->is_fetching = true;
    pthread_mutex_unlock(&remote->lock);
    return has_permit ? semaphore_acquire(&remote->demand, NEVER) : 0;
}

static int keep_fresh(void *argument)
{
    struct remote_keys *remote = argument;
    uint64_t retry_ns = 0, period_ns = remote->config->refresh_ns;
    do
        retry_ns =
            refresh(remote) < 0 ? MIN(MAX(2 * retry_ns, FIRST_RETRY_NS), LONGEST_RETRY_NS) : 0;
    while (scope_check() == 0 &&
           await_occasion(remote, fiber_after(MIN(retry_ns ?: NEVER, period_ns))) == 0);
    return 0;
}

/* Returns 0 also if it is too soon for another fetch. */
static int await_fetch(struct remote_keys *remote)
{
    struct waiter waiter;
    latch_init(&waiter.fetched);
    pthread_mutex_lock(&remote->lock);
    if (!remote->is_fetching && fiber_now() >= remote->next_demand_ns) {
        remote->is_fetching = remote->was_demanded = true;
        semaphore_release(&remote->demand);
    }
    bool waits = remote->is_fetching;
    if (waits)
        list_push(&remote->waiters, &waiter.link);
    pthread_mutex_unlock(&remote->lock);
    if (!waits)
        return 0;

    int result = latch_wait(&waiter.fetched, "keys", NEVER);
    pthread_mutex_lock(&remote->lock);
    link_remove(&waiter.link);
    pthread_mutex_unlock(&remote->lock);
    return result;
}

static void release_keys(struct key_set **keys)
{
    key_set_release(*keys);
}

int remote_keys_verify(struct remote_keys *remote, const struct token *token)
{
    AT_EXIT(release_keys) struct key_set *keys = share_keys(remote);
    int result = keys ? key_set_verify(keys, token) : -ENODATA;
    if (result != -ENOKEY && result != -ENODATA)
        return result;
    TRY(await_fetch(remote));
    AT_EXIT(release_keys) struct key_set *newer = share_keys(remote);
    return newer != keys ? key_set_verify(newer, token) : result;
}

/* Like an upstream, it comes up whatever befalls its background work. */
static int load(struct component *component)
{
    struct remote_keys *remote = remote_keys_of(component);
    remote->fetches = METRIC_OPEN(METRIC_AUTH_KEY_FETCHES, remote->config->keys.text);
    int result = supervisor_spawn(component->work, "key fetches", keep_fresh, remote,
                                  runtime_pick_worker(), PLACEMENT_STEALABLE);
    if (result < 0) {
        log_error("cannot start to fetch %s: %s", remote->config->keys.text, error_text(result));
        remote->is_fetching = false;
        remote->next_demand_ns = NEVER;
    }
    return 0;
}

static void release(struct component *component)
{
    struct remote_keys *remote = remote_keys_of(component);
    metric_close(remote->fetches);
    key_set_release(remote->keys);
    semaphore_destroy(&remote->demand);
    pthread_mutex_destroy(&remote->lock);
    tls_context_free(remote->tls);
    server_config_free(remote->source);
}

uint64_t remote_keys_digest(const struct jwt_config *config, const struct dns_config *dns)
{
    return fingerprint_add_file(fingerprint_add_number(dns->section.digest, config->refresh_ns),
                                config->ca);
}

struct component *remote_keys_prepare(struct server_config *source, const struct jwt_config *config,
                                      struct component *predecessor,
                                      struct diagnostics *diagnostics)
{
    static const struct component_kind kind = {"keys", load, .release = release};
    struct remote_keys *remote = component_create(&kind, sizeof *remote, config->keys.text);
    remote->source = server_config_share(source);
    remote->config = config;
    remote->keys = predecessor ? share_keys(remote_keys_of(predecessor)) : NULL;
    remote->is_fetching = true;
    semaphore_init(&remote->demand, 0);
    pthread_mutex_init(&remote->lock, NULL);
    struct problem problem;
    if (config->keys.url.scheme == URL_HTTPS &&
        !(remote->tls =
              tls_client_context(&(struct tls_client_options){.ca_file = config->ca}, &problem)))
        diagnostics_error(diagnostics, POSITION_OF(config, ca), "%s", problem.text);
    return &remote->component;
}
