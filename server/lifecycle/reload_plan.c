#include "server/lifecycle/reload_plan.h"

#include "base/hash/fingerprint.h"
#include "base/memory.h"
#include "base/strings/encoding.h"
#include "config/value/name_map.h"
#include "config/yaml/document.h"
#include "server/acme/managed_name.h"
#include "server/auth/remote_keys.h"
#include "server/listener/certificates.h"
#include "server/listener/listener.h"
#include "server/log/access_log.h"
#include "server/trace/exporter.h"
#include "server/upstream/upstream.h"

uint64_t reload_plan_stamp_files(const struct generation *generation)
{
    const struct server_config *config = generation->config;
    uint64_t stamp = fingerprint_add_stamp(0, config->admin.token_file);
    stamp = fingerprint_add_stamp(stamp, config->acme.ca);
    for (size_t i = 0; i < config->listeners.count; i++)
        stamp =
            listener_tls_add_files(&config->listeners.items[i].tls, stamp, fingerprint_add_stamp);
    for (size_t i = 0; i < generation->upstream_files.count; i++)
        stamp = fingerprint_add_stamp(stamp, generation->upstream_files.items[i]);
    return stamp + route_files_stamp(&generation->route_files);
}

static void list_once(struct generation *generation, struct name_map *listed, const char *path)
{
    if (path && !name_map_put(listed, path, path))
        generation->upstream_files.items[generation->upstream_files.count++] = path;
}

static void list_upstream_files(struct generation *generation)
{
    const struct server_config *config = generation->config;
    NAME_MAP(listed);
    generation->upstream_files.items = must(arena_array(
        &generation->arena, 3 * config->upstreams.count + config->routes.count, sizeof(char *)));
    for (size_t i = 0; i < config->routes.count; i++)
        list_once(generation, &listed, config->routes.items[i].auth.jwt.ca);
    for (size_t i = 0; i < config->upstreams.count; i++) {
        const struct upstream_tls_config *tls = &config->upstreams.items[i].tls;
        list_once(generation, &listed, tls->ca);
        list_once(generation, &listed, tls->cert);
        list_once(generation, &listed, tls->key);
    }
}

static void *add_member(struct reload_plan *plan, struct component *component)
{
    plan->next->members.items[plan->next->members.count++] = component;
    return component;
}

static bool can_stay(const struct reload_plan *plan, const struct component *old, uint64_t digest)
{
    return old && old != plan->restarted && !old->cause && old->digest == digest;
}

/* Returns the one of the two that is to serve. `fresh` has failed if there are more errors than
 * `errors_before`. */
static void *choose_successor(struct reload_plan *plan, struct component *old,
                              struct component *fresh, uint64_t digest, size_t errors_before)
{
    fresh->digest = digest;
    plan->fresh.items[plan->fresh.count++] = fresh;
    if (plan->diagnostics->error_count > errors_before)
        component_set_failure(fresh, diagnostics_newest_error(plan->diagnostics));
    return add_member(plan, fresh->cause && old && plan->keeps_on_failure ? old : fresh);
}

static struct upstream *plan_upstream(struct reload_plan *plan,
                                      const struct upstream_config *config,
                                      struct upstream *predecessor)
{
    struct component *old = predecessor ? &predecessor->component : NULL;
    uint64_t digest = upstream_digest(config, &plan->next->config->dns);
    if (can_stay(plan, old, digest))
        return add_member(plan, old);
    size_t before = plan->diagnostics->error_count;
    struct upstream *fresh = upstream_prepare(plan->next->config, config, plan->diagnostics);
    fresh->predecessor = old == plan->restarted ? NULL : predecessor;
    return choose_successor(plan, old, &fresh->component, digest, before);
}

static void plan_upstreams(struct reload_plan *plan)
{
    const struct generation *current = plan->current;
    NAME_MAP(running);
    for (size_t i = 0; current && i < current->config->upstreams.count; i++)
        name_map_put(&running, current->config->upstreams.items[i].name, &current->upstreams[i]);

    const struct server_config *config = plan->next->config;
    for (size_t i = 0; i < config->upstreams.count; i++) {
        struct upstream *const *old = name_map_get(&running, config->upstreams.items[i].name);
        plan->next->upstreams[i] =
            plan_upstream(plan, &config->upstreams.items[i], old ? *old : NULL);
    }
}

static struct component *plan_remote_keys(struct reload_plan *plan, const struct jwt_config *config)
{
    struct component *old =
        plan->current ? (void *)name_map_get(&plan->current->remote_keys, config->keys.text) : NULL;
    uint64_t digest = remote_keys_digest(config, &plan->next->config->dns);
    if (can_stay(plan, old, digest))
        return add_member(plan, old);
    size_t before = plan->diagnostics->error_count;
    struct component *fresh = remote_keys_prepare(
        plan->next->config, config, old == plan->restarted ? NULL : old, plan->diagnostics);
    return choose_successor(plan, old, fresh, digest, before);
}

static void plan_all_remote_keys(struct reload_plan *plan)
{
    const struct server_config *config = plan->next->config;
    NAME_MAP(planned);
    for (size_t i = 0; i < config->routes.count; i++) {
        const struct jwt_config *jwt = &config->routes.items[i].auth.jwt;
        if (!jwt->keys.is_url)
            continue;
        const struct jwt_config *earlier = name_map_put(&planned, jwt->keys.text, jwt);
        if (!earlier)
            name_map_put(&plan->next->remote_keys, jwt->keys.text, plan_remote_keys(plan, jwt));
        else if (earlier->refresh_ns != jwt->refresh_ns ||
                 strcmp(earlier->ca ?: "", jwt->ca ?: "") != 0)
            diagnostics_error(plan->diagnostics, POSITION_OF(jwt, keys),
                              "line %u has this URL with another refresh or ca",
                              POSITION_OF(earlier, keys).line);
    }
}

static void plan_acme_account(struct reload_plan *plan)
{
    struct server_config *config = plan->next->config;
    struct acme_account *old = plan->current ? plan->current->acme_account : NULL;
    if (!config->acme.is_used)
        return;
    size_t before = plan->diagnostics->error_count;
    struct acme_account *account = old && old->digest == acme_account_digest(config)
                                       ? acme_account_share(old)
                                       : acme_account_create(config, plan->diagnostics);
    if (old && plan->keeps_on_failure && plan->diagnostics->error_count > before) {
        acme_account_release(account);
        account = acme_account_share(old);
    }
    plan->next->acme_account = account;
}

static struct component *plan_managed_name(struct reload_plan *plan, const char *name)
{
    struct generation *next = plan->next;
    struct component *chosen = (void *)name_map_get(&next->managed_names, name);
    if (chosen)
        return chosen;
    struct component *old =
        plan->current ? (void *)name_map_get(&plan->current->managed_names, name) : NULL;
    uint64_t digest = next->acme_account->digest;
    chosen = can_stay(plan, old, digest)
                 ? add_member(plan, old)
                 : choose_successor(plan, old, managed_name_prepare(next->acme_account, name, old),
                                    digest, plan->diagnostics->error_count);
    name_map_put(&next->managed_names, name, chosen);
    return chosen;
}

/* A host of the routes needs none if the listener has a certificate of its own for it. */
static struct slot_list plan_slots(struct reload_plan *plan, const struct listener_tls_config *tls)
{
    const struct acme_names *names = &tls->acme.names;
    if (names->count == 0)
        return (struct slot_list){0};
    struct arena *arena = &plan->next->arena;
    bool *covered = must(arena_array(arena, names->count, sizeof(bool)));
    for (size_t i = 0; tls->acme.follows_routes && i < tls->certificates.count; i++)
        tls_certificate_file_covers(tls->certificates.items[i].cert, names->items, names->count,
                                    covered);
    struct slot_list slots = {must(arena_array(arena, names->count, sizeof(struct tls_slot *))), 0};
    for (size_t i = 0; i < names->count; i++)
        if (!covered[i])
            slots.items[slots.count++] =
                managed_name_slot(plan_managed_name(plan, names->items[i]));
    return slots;
}

static struct component *find_certificates(const struct generation *generation, const char *name)
{
    for (size_t i = 0; generation && i < generation->config->listeners.count; i++) {
        const struct listener_binding *binding = &generation->bindings[i];
        if (binding->certificates && strcmp(binding->config->name, name) == 0)
            return &binding->certificates->component;
    }
    return NULL;
}

static struct certificates *plan_certificates(struct reload_plan *plan,
                                              const struct listener_config *config)
{
    struct component *old = find_certificates(plan->current, config->name);
    struct slot_list slots = plan_slots(plan, &config->tls);
    uint64_t digest = certificates_digest(config, slots);
    if (can_stay(plan, old, digest))
        return add_member(plan, old);
    size_t before = plan->diagnostics->error_count;
    return choose_successor(plan, old,
                            &certificates_prepare(config, slots, plan->diagnostics)->component,
                            digest, before);
}

static void plan_binding(struct reload_plan *plan, size_t index)
{
    const struct listener_config *config = &plan->next->config->listeners.items[index];
    struct listener_binding *binding = &plan->next->bindings[index];
    *binding =
        (struct listener_binding){.site = &plan->next->site, .config = config, .index = index};
    if (config->tls.enabled) {
        binding->certificates = plan_certificates(plan, config);
        binding->tls = binding->certificates->context;
    }
}

/* Empty after an error. */
static struct slice read_token(const struct admin_config *admin, struct text *contents,
                               struct diagnostics *diagnostics)
{
    TEXT(bytes);
    if (!document_read(admin->token_file, &bytes, diagnostics))
        return SLICE("");
    if (!encoding_decode(text_slice(&bytes), contents)) {
        diagnostics_error(diagnostics, POSITION_OF(admin, token_file), "%s is not text",
                          admin->token_file);
        return SLICE("");
    }
    struct slice rest = text_slice(contents);
    struct slice line = slice_split(&rest, '\n'), token = slice_trim(slice_split(&line, '\r'));
    if (token.size == 0)
        diagnostics_error(diagnostics, POSITION_OF(admin, token_file),
                          "%s has no token on its first line", admin->token_file);
    return token;
}

static void plan_token(struct reload_plan *plan)
{
    const struct admin_config *admin = &plan->next->config->admin;
    if (!admin->token_file)
        return;
    TEXT(contents);
    struct slice token = read_token(admin, &contents, plan->diagnostics);
    if (token.size == 0 && plan->current)
        token = plan->current->admin_token;
    plan->next->admin_token = slice_of(must(arena_string(&plan->next->arena, token)));
}

static struct access_log *plan_log(struct reload_plan *plan, const struct access_log_config *config)
{
    struct component *old =
        plan->current && plan->current->log ? &plan->current->log->component : NULL;
    if (can_stay(plan, old, config->section.digest))
        return add_member(plan, old);
    size_t before = plan->diagnostics->error_count;
    return choose_successor(plan, old, &access_log_create()->component, config->section.digest,
                            before);
}

static struct component *plan_exporter(struct reload_plan *plan)
{
    struct component *old = plan->current ? plan->current->exporter : NULL;
    uint64_t digest = trace_exporter_digest(plan->next->config);
    if (can_stay(plan, old, digest))
        return add_member(plan, old);
    size_t before = plan->diagnostics->error_count;
    struct component *fresh = trace_exporter_prepare(plan->next->config, plan->diagnostics);
    return choose_successor(plan, old, fresh, digest, before);
}

static struct cache_component *plan_cache(struct reload_plan *plan)
{
    struct component *old =
        plan->current && plan->current->cache ? &plan->current->cache->component : NULL;
    if (can_stay(plan, old, 0))
        return add_member(plan, old);
    size_t before = plan->diagnostics->error_count;
    struct cache_component *fresh = cache_component_prepare(plan->next->config, plan->diagnostics);
    return choose_successor(plan, old, &fresh->component, 0, before);
}

bool reload_plan_prepare(struct reload_plan *plan, struct server_config *config)
{
    struct generation *next = plan->next = generation_create(config);
    plan->fresh.items = must(
        arena_array(&next->arena, generation_member_limit(config), sizeof(struct component *)));
    list_upstream_files(next);
    next->files_stamp = reload_plan_stamp_files(next);
    plan_token(plan);
    plan_upstreams(plan);
    plan_all_remote_keys(plan);
    plan_acme_account(plan);
    for (size_t i = 0; i < config->listeners.count; i++)
        plan_binding(plan, i);
    if (config->access_log.to)
        next->log = plan_log(plan, &config->access_log);
    if (config->tracing.is_on)
        next->exporter = plan_exporter(plan);
    if (config->cache.is_used)
        next->cache = plan_cache(plan);
    generation_build_routes(next, plan->current, plan->diagnostics);
    next->files_stamp += next->route_files.stamp;
    return plan->diagnostics->error_count == 0;
}

/* Several may have port 0. They are told apart by their order. */
static size_t count_earlier_alike(const struct listener_binding *binding)
{
    size_t count = 0;
    for (const struct listener_binding *earlier = binding - binding->index; earlier < binding;
         earlier++)
        count += location_equals(&earlier->config->address, &binding->config->address);
    return count;
}

static const struct listener_binding *find_binding(const struct generation *generation,
                                                   const struct listener_binding *like)
{
    for (size_t i = 0; generation && i < generation->config->listeners.count; i++) {
        const struct listener_binding *binding = &generation->bindings[i];
        if (location_equals(&binding->config->address, &like->config->address) &&
            count_earlier_alike(binding) == count_earlier_alike(like))
            return binding;
    }
    return NULL;
}

static struct listener *plan_listener(struct reload_plan *plan, struct listener_binding *binding,
                                      struct listener_shared *shared)
{
    const struct listener_config *config = binding->config;
    const struct listener_binding *old = find_binding(plan->current, binding);
    if (old && old->config->max_connections != config->max_connections)
        diagnostics_error(plan->diagnostics, POSITION_OF(config, max_connections),
                          "a change of max_connections " NEEDS_RESTART);
    struct problem problem;
    if (old && can_stay(plan, &old->listener->component, 0)) {
        if (listener_prepare(old->listener, binding, &problem) < 0)
            diagnostics_error(plan->diagnostics, POSITION_OF(config, http3), "%s", problem.text);
        return add_member(plan, &old->listener->component);
    }

    size_t before = plan->diagnostics->error_count;
    struct listener *fresh = listener_create(binding, shared);
    if (listener_bind(fresh, old ? old->listener : NULL, &problem) < 0)
        diagnostics_error(plan->diagnostics, POSITION_OF(config, address), "%s", problem.text);
    return choose_successor(plan, NULL, &fresh->component, 0, before);
}

bool reload_plan_open(struct reload_plan *plan, struct listener_shared *shared)
{
    struct generation *next = plan->next;
    size_t before = plan->diagnostics->error_count;
    for (size_t i = 0; i < next->config->listeners.count; i++)
        next->bindings[i].listener = plan_listener(plan, &next->bindings[i], shared);
    if (next->log && !next->log->sink)
        access_log_open(next->log, &next->config->access_log, plan->diagnostics);
    return plan->diagnostics->error_count == before;
}

void reload_plan_discard(struct reload_plan *plan)
{
    if (!plan->next)
        return;
    while (plan->fresh.count > 0)
        component_discard(plan->fresh.items[--plan->fresh.count]);
    component_discard(&plan->next->component);
}
