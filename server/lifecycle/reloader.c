#include "server/lifecycle/reloader.h"

#include "base/hash/fingerprint.h"
#include "base/log.h"
#include "sched/offload.h"
#include "server/core/resource_check.h"
#include "server/files/files.h"
#include "server/lifecycle/systemd.h"
#include "server/upstream/idle_reaper.h"

#include <inttypes.h>

struct change {
    struct reloader *reloader;
    bool reads_config;
    struct reload_plan plan;
};

struct server_config *reloader_read_config(struct reloader *reloader,
                                           struct diagnostics *diagnostics)
{
    reloader->source_stamp = fingerprint_add_stamp(0, server_config_file(reloader->arguments));
    struct server_config *config = reloader->configure(reloader->arguments, diagnostics);
    const struct generation *current = reloader_current(reloader);
    if (current ? current->config->watches : config && config->watches) {
        file_set_release(&reloader->included);
        reloader->included = diagnostics->included;
        diagnostics->included = (struct file_set){0};
    }
    return config;
}

/* On a thread. Returns 0 if the plan may be committed. */
static int prepare(void *argument)
{
    struct change *change = argument;
    struct reload_plan *plan = &change->plan;
    struct server_config *running = plan->current->config;
    struct server_config *config = change->reads_config
                                       ? reloader_read_config(change->reloader, plan->diagnostics)
                                       : server_config_share(running);
    if (!config)
        return -EINVAL;
    server_config_check_change(running, config, plan->diagnostics);
    bool is_good = reload_plan_prepare(plan, config) || plan->keeps_on_failure;
    server_config_free(config);
    return is_good && reload_plan_open(plan, &change->reloader->shared) ? 0 : -EINVAL;
}

/* Those that failed stay on show, with their causes, until the next change. */
static void roll_back(struct reloader *reloader, struct reload_plan *plan)
{
    for (size_t i = 0; i < plan->fresh.count; i++) {
        struct component *fresh = plan->fresh.items[i];
        if (fresh->cause)
            component_start(fresh, &reloader->components);
        else
            component_discard(fresh);
    }
    component_discard(&plan->next->component);
}

static void forget_failures(struct reloader *reloader)
{
    LIST_FOR_EACH(link, &reloader->components.all) {
        struct component *component = CONTAINER_OF(link, struct component, link);
        if (component->cause && component->epoch != reloader->epoch)
            component_retire(component);
    }
}

/* Each comes up by itself when its dependencies have. Only listeners can fail from here on. */
static int start_fresh(struct reloader *reloader, struct reload_plan *plan)
{
    struct generation *next = plan->next;
    for (size_t i = 0; i < next->members.count; i++)
        if (!component_is_listener(next->members.items[i]))
            component_require(&next->component, next->members.items[i]);
    component_start(&next->component, &reloader->components);
    for (size_t i = 0; i < plan->fresh.count; i++) {
        if (component_is_listener(plan->fresh.items[i]))
            component_require(plan->fresh.items[i], &next->component);
        component_start(plan->fresh.items[i], &reloader->components);
    }

    int result = component_await(&next->component, COMPONENT_SETTLED);
    for (size_t i = 0; i < plan->fresh.count; i++) {
        IGNORE(component_await(plan->fresh.items[i], COMPONENT_SETTLED));
        if (plan->fresh.items[i]->cause)
            result = -ENOMEM;
    }
    return result;
}

static void retire_unused(struct reloader *reloader, const struct generation *old)
{
    for (size_t i = 0; i < old->members.count; i++)
        if (old->members.items[i]->epoch != reloader->epoch)
            component_retire(old->members.items[i]);
}

static int commit(struct reloader *reloader, struct reload_plan *plan)
{
    int result = start_fresh(reloader, plan);
    struct generation *next = plan->next, *old = atomic_exchange(&reloader->current, next);
    next->has_stopped = &reloader->has_stopped;
    next->component.epoch = ++reloader->epoch;
    for (size_t i = 0; i < next->members.count; i++)
        next->members.items[i]->epoch = reloader->epoch;
    reloader->shared.drain_ns = next->config->shutdown.drain_ns;
    for (size_t i = 0; i < next->config->listeners.count; i++)
        next->bindings[i].listener->next_binding = &next->bindings[i];
    if (old) {
        retire_unused(reloader, old);
        component_replace(&old->component, &next->component);
    }
    if (next->cache)
        cache_component_follow(next->cache, &next->config->cache);
    return result;
}

/* The caller has the lock. */
static int transact(struct change *change)
{
    struct reloader *reloader = change->reloader;
    struct reload_plan *plan = &change->plan;
    plan->current = reloader_current(reloader);
    forget_failures(reloader);
    int result = run_on_thread(prepare, change);
    if (result == 0) {
        IGNORE(commit(reloader, plan));
        return 0;
    }
    if (plan->next)
        roll_back(reloader, plan);
    if (plan->diagnostics->error_count == 0)
        diagnostics_error(plan->diagnostics, plan->current->config->section.position,
                          "cannot be read: %s", error_text(result));
    return -EINVAL;
}

static void log_errors(const struct diagnostics *diagnostics)
{
    TEXT(lines);
    diagnostics_write_errors(diagnostics, &lines);
    for (struct slice rest = text_slice(&lines); rest.size > 0;) {
        struct slice line = slice_split(&rest, '\n');
        log_error("%.*s", SLICE_FORMAT(line));
    }
}

static int acquire_lock(struct reloader *reloader)
{
    TRY(semaphore_acquire(&reloader->lock, NEVER));
    if (!reloader->closed)
        return 0;
    semaphore_release(&reloader->lock);
    return -ESHUTDOWN;
}

struct stamping {
    const struct file_set *files;
    uint64_t stamp;
};

static int stamp_files(void *argument)
{
    struct stamping *stamping = argument;
    stamping->stamp = file_set_stamp_now(stamping->files);
    return 0;
}

/* Included files may be thousands, which is too many for a worker. */
int reloader_stamp_config(struct reloader *reloader, uint64_t *now, uint64_t *last_read)
{
    TRY(acquire_lock(reloader));
    struct stamping included = {&reloader->included, 0};
    int result = reloader->included.patterns.size > 0 ? run_on_thread(stamp_files, &included) : 0;
    *now = fingerprint_add_stamp(0, server_config_file(reloader->arguments)) ^ included.stamp;
    *last_read = reloader->source_stamp ^ reloader->included.stamp;
    semaphore_release(&reloader->lock);
    return result;
}

/* Releases the lock. A change that has begun is seen through. */
static int make_change(struct change *change)
{
    SHIELD(changing);
    int result = resource_check();
    if (result < 0) {
        log_error("cannot make a change now: %s", error_text(result));
    } else {
        result = transact(change);
        diagnostics_log_warnings(change->plan.diagnostics);
        log_errors(change->plan.diagnostics);
    }
    semaphore_release(&change->reloader->lock);
    return result;
}

static void record_reload(struct reloader *reloader, int result,
                          const struct diagnostics *diagnostics)
{
    struct text *refusal = &reloader->last_reload.refusal;
    metric_count(reloader->reloads, result == 0 ? RELOAD_SUCCESS : RELOAD_FAILURE);
    metric_set(reloader->last_reload_ok, result == 0);
    reloader->last_reload.at_ns = fiber_now();
    text_release(refusal);
    if (result < 0 && diagnostics->error_count > 0)
        diagnostics_write_errors(diagnostics, refusal);
    else if (result < 0)
        text_format(refusal, "%s\n", error_text(result));
}

int reloader_reload(struct reloader *reloader, struct diagnostics *diagnostics)
{
    TRY(acquire_lock(reloader));
    systemd_notify_reloading();
    int result = make_change(&(struct change){reloader, true, {.diagnostics = diagnostics}});
    record_reload(reloader, result, diagnostics);
    if (result == 0)
        log_info("reloaded: generation %" PRIu64 " is serving", reloader->epoch);
    else
        log_error("the reload failed: generation %" PRIu64 " keeps serving", reloader->epoch);
    systemd_notify("READY=1");
    return result;
}

/* A name that stands without its kind means a listener rather than its certificates. */
static const struct component *find_component(struct generation *generation, struct slice name)
{
    const struct component *found = NULL;
    if (slice_equals(name, slice_of(generation->component.name)))
        return &generation->component;
    for (size_t i = 0; i < generation->members.count; i++) {
        const struct component *member = generation->members.items[i];
        struct slice own_name = slice_of(member->name);
        if (slice_equals(own_name, name))
            return member;
        slice_split(&own_name, ':');
        if (name.size > 0 && slice_equals(own_name, name))
            found = member;
    }
    return found;
}

int reloader_restart(struct reloader *reloader, struct slice name, struct diagnostics *diagnostics)
{
    TRY(acquire_lock(reloader));
    const struct component *component = find_component(reloader_current(reloader), name);
    if (!component) {
        semaphore_release(&reloader->lock);
        return -ENOENT;
    }
    log_info("restarting %s", component->name);
    return make_change(
        &(struct change){reloader, .plan = {.restarted = component, .diagnostics = diagnostics}});
}

void reloader_refresh_files(struct reloader *reloader)
{
    if (acquire_lock(reloader) < 0)
        return;
    DIAGNOSTICS(diagnostics);
    int result = make_change(&(struct change){
        reloader, .plan = {.keeps_on_failure = true, .diagnostics = &diagnostics}});
    if (result == 0 && diagnostics.error_count == 0)
        log_info("took up the files that have changed");
    else
        log_warning("a file has changed and cannot be used: what it held before keeps serving");
}

int reloader_start(struct reloader *reloader, struct supervisor *supervisor,
                   struct reload_plan *plan)
{
    reloader->components.supervisor = supervisor;
    semaphore_init(&reloader->lock, 1);
    reloader->reloads = metric_open(METRIC_CONFIG_RELOADS, NULL);
    reloader->last_reload_ok = metric_open(METRIC_CONFIG_LAST_RELOAD_SUCCESSFUL, NULL);
    metric_set(reloader->last_reload_ok, 1);
    idle_reaper_start(supervisor);
    file_cache_start(supervisor);
    return commit(reloader, plan);
}

void reloader_close(struct reloader *reloader)
{
    SHIELD(closing);
    if (acquire_lock(reloader) < 0)
        return;
    reloader->closed = true;
    semaphore_release(&reloader->lock);
}

/* The admin port is of no generation, and has no cause. */
static bool is_of_a_generation(const struct component *component)
{
    return component->epoch > 0 || component->cause;
}

static struct component *find_remaining(struct reloader *reloader)
{
    LIST_FOR_EACH(link, &reloader->components.all) {
        struct component *component = CONTAINER_OF(link, struct component, link);
        if (is_of_a_generation(component))
            return component;
    }
    return NULL;
}

/* The rest is retired only after the drain, so that health checks and gauges last through it. */
void reloader_stop(struct reloader *reloader)
{
    reloader_close(reloader);
    struct generation *last = reloader_current(reloader);
    for (size_t i = 0; i < last->config->listeners.count; i++)
        component_retire(&last->bindings[i].listener->component);
    for (struct component *listener; (listener = component_first_dependent(&last->component));)
        component_dispose(listener);
    atomic_store(&reloader->current, NULL);
    reloader->has_stopped = true;
    LIST_FOR_EACH(link, &reloader->components.all) {
        struct component *component = CONTAINER_OF(link, struct component, link);
        if (is_of_a_generation(component))
            component_retire(component);
    }
    for (struct component *component; (component = find_remaining(reloader));)
        component_dispose(component);
    metric_close(reloader->reloads);
    metric_close(reloader->last_reload_ok);
    text_release(&reloader->last_reload.refusal);
    file_set_release(&reloader->included);
}
