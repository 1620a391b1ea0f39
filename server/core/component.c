#include "server/core/component.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"

struct dependency {
    struct component *of, *on;
    struct link in_dependencies, in_dependents;
};

void component_rename(struct component *component, const char *name)
{
    struct text full_name = {0};
    text_format(&full_name, "%s%s%s", component->kind->name, name ? ":" : "", name ? name : "");
    free(component->name);
    component->name = must(full_name.data);
}

void *component_create(const struct component_kind *kind, size_t size, const char *name)
{
    struct component *component = must(memory_exclusive(size));
    *component = (struct component){.kind = kind, .holders = 1};
    component_rename(component, name);
    return component;
}

static void let_go(struct component *component)
{
    if (--component->holders > 0)
        return;
    free(component->name);
    free(component->cause);
    free(component);
}

void component_set_failure(struct component *component, const char *cause)
{
    component->cause = must(strdup(cause));
}

void component_discard(struct component *component)
{
    component->kind->release(component);
    let_go(component);
}

void component_require(struct component *component, struct component *dependency)
{
    struct dependency *edge = must(malloc(sizeof *edge));
    *edge = (struct dependency){.of = component, .on = dependency};
    list_push(&component->dependencies, &edge->in_dependencies);
    list_push(&dependency->dependents, &edge->in_dependents);
}

static void drop_dependency(struct dependency *edge)
{
    link_remove(&edge->in_dependencies);
    link_remove(&edge->in_dependents);
    if (list_is_empty(&edge->on->dependents))
        condition_broadcast(&edge->on->changed);
    free(edge);
}

const struct component *component_missing(const struct component *component)
{
    LIST_FOR_EACH(link, &component->dependencies) {
        const struct dependency *edge = CONTAINER_OF(link, struct dependency, in_dependencies);
        if (edge->on->state != COMPONENT_ACTIVE)
            return edge->on;
    }
    return NULL;
}

struct component *component_first_dependent(const struct component *component)
{
    struct link *first = component->dependents.first;
    return first ? CONTAINER_OF(first, struct dependency, in_dependents)->of : NULL;
}

static void enter(struct component *component, enum component_state state)
{
    component->state = state;
    component->states_seen |= COMPONENT_BIT(state);
    component->since_ns = fiber_now();
    condition_broadcast(&component->changed);
    LIST_FOR_EACH(link, &component->dependents)
        condition_broadcast(&CONTAINER_OF(link, struct dependency, in_dependents)->of->changed);
}

static bool is_wanted(const struct component *component)
{
    return !component->retired || !list_is_empty(&component->dependents);
}

static void await_change(struct component *component)
{
    IGNORE(condition_wait(&component->changed, component_state_name(component->state), NEVER));
}

static void load_and_serve(struct component *component)
{
    const struct component_kind *kind = component->kind;
    SUPERVISOR(work);
    component->work = &work;
    enter(component, COMPONENT_LOADING);
    int result = kind->load ? kind->load(component) : 0;
    if (result < 0) {
        log_error("%s cannot start: %s", component->name, error_text(result));
        component_set_failure(component, error_text(result));
        return;
    }
    enter(component, COMPONENT_ACTIVE);
    while (is_wanted(component))
        await_change(component);
    enter(component, COMPONENT_UNLOADING);
    if (kind->drain)
        kind->drain(component);
}

/* Only retirement ends a component, so that its dependents always go first. */
static int live(void *argument)
{
    struct component *component = argument;
    SHIELD(life);
    while (is_wanted(component) && !component->cause && component_missing(component))
        await_change(component);
    if (is_wanted(component) && !component->cause)
        load_and_serve(component);
    component->work = NULL;
    component->kind->release(component);
    LIST_FOR_EACH(link, &component->dependencies)
        drop_dependency(CONTAINER_OF(link, struct dependency, in_dependencies));

    if (component->cause)
        enter(component, COMPONENT_FAILED);
    while (is_wanted(component))
        await_change(component);
    enter(component, COMPONENT_DISPOSED);
    link_remove(&component->link);
    let_go(component);
    return 0;
}

void component_start(struct component *component, struct components *components)
{
    list_push(&components->all, &component->link);
    enter(component, COMPONENT_PENDING);
    int result = supervisor_spawn(components->supervisor, component->kind->name, live, component, 0,
                                  PLACEMENT_PINNED);
    must(result == 0 ? component : NULL);
}

int component_await(struct component *component, unsigned state_bits)
{
    int result = 0;
    component->holders++;
    while (result == 0 && !(component->states_seen & state_bits))
        result = component->state == COMPONENT_DISPOSED
                     ? -ESHUTDOWN
                     : condition_wait(&component->changed, "component", NEVER);
    let_go(component);
    return result;
}

void component_retire(struct component *component)
{
    component->retired = true;
    condition_broadcast(&component->changed);
}

void component_dispose(struct component *component)
{
    SHIELD(disposing);
    component_retire(component);
    IGNORE(component_await(component, COMPONENT_BIT(COMPONENT_DISPOSED)));
}

void component_replace(struct component *component, struct component *successor)
{
    LIST_FOR_EACH(link, &component->dependents) {
        struct dependency *edge = CONTAINER_OF(link, struct dependency, in_dependents);
        struct component *dependent = edge->of;
        if (dependent->retired || !dependent->kind->follow)
            continue;
        drop_dependency(edge);
        component_require(dependent, successor);
        dependent->kind->follow(dependent, successor);
        condition_broadcast(&dependent->changed);
    }
    component_retire(component);
}

const char *component_state_name(enum component_state state)
{
    static const char *const names[] = {"pending",   "loading", "active",
                                        "unloading", "failed",  "disposed"};
    return names[state];
}
