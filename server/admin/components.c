#include "server/admin/components.h"

#include "base/strings/json_text.h"
#include "sched/offload.h"

#include <inttypes.h>

/* What is taken to worker 0, where the components live. */
struct visit {
    const struct admin_call *call;
    struct text *page;
    struct diagnostics *diagnostics;
};

static void add_member(struct text *page, const char *key, const char *value)
{
    text_format(page, ", \"%s\": ", key);
    if (value)
        text_add_json(page, slice_of(value));
    else
        text_add(page, SLICE("null"));
}

static void describe(struct text *page, const struct component *component)
{
    const struct component *missing =
        component->state == COMPONENT_PENDING ? component_missing(component) : NULL;
    text_add(page, SLICE("\n  {\"name\": "));
    text_add_json(page, slice_of(component->name));
    add_member(page, "kind", component->kind->name);
    add_member(page, "state", component_state_name(component->state));
    text_format(page, ", \"for_s\": %.3f, \"retired\": %s",
                (double)clock_between(component->since_ns, fiber_now()) / SECOND,
                component->retired ? "true" : "false");
    add_member(page, "missing", missing ? missing->name : NULL);
    add_member(page, "cause", component->cause);
    text_add(page, SLICE("}"));
}

static void describe_last_reload(struct text *page, const struct reloader *reloader)
{
    if (reloader->last_reload.at_ns == 0) {
        text_add(page, SLICE("null"));
        return;
    }
    text_format(page, "{\"ago_s\": %.3f",
                (double)clock_between(reloader->last_reload.at_ns, fiber_now()) / SECOND);
    add_member(page, "refusal", reloader->last_reload.refusal.data);
    text_add(page, SLICE("}"));
}

static int describe_all(void *argument)
{
    struct visit *visit = argument;
    const struct reloader *reloader = visit->call->reloader;
    text_format(visit->page, "{\"generation\": %" PRIu64 ", \"last_reload\": ", reloader->epoch);
    describe_last_reload(visit->page, reloader);
    text_add(visit->page, SLICE(", \"components\": ["));
    LIST_FOR_EACH(link, &reloader->components.all) {
        describe(visit->page, CONTAINER_OF(link, struct component, link));
        text_add(visit->page, link->next ? SLICE(",") : SLICE(""));
    }
    text_add(visit->page, SLICE("\n]}\n"));
    return 0;
}

int admin_show_components(const struct admin_call *call)
{
    TEXT(page);
    TRY(run_on_worker(0, "components", describe_all, &(struct visit){call, .page = &page}));
    return admin_send_json(call->exchange, &page);
}

static int change(const struct admin_call *call, int (*make)(void *argument), struct slice done)
{
    DIAGNOSTICS(diagnostics);
    int result =
        run_on_worker(0, "change", make, &(struct visit){call, .diagnostics = &diagnostics});
    if (result == 0)
        return admin_say(call->exchange, 200, done);
    if (result == -ENOENT)
        return admin_say(call->exchange, 404, SLICE("No component in use has that name.\n"));
    if (result == -ESHUTDOWN)
        return admin_say(call->exchange, 503, SLICE("weft is shutting down.\n"));
    if (result != -EINVAL)
        return result;
    TEXT(words);
    diagnostics_write_errors(&diagnostics, &words);
    text_add(&words, SLICE("Nothing has changed.\n"));
    return admin_say(call->exchange, 422, text_slice(&words));
}

static int reload(void *argument)
{
    struct visit *visit = argument;
    return reloader_reload(visit->call->reloader, visit->diagnostics);
}

static int restart(void *argument)
{
    struct visit *visit = argument;
    return reloader_restart(visit->call->reloader, visit->call->name, visit->diagnostics);
}

int admin_reload(const struct admin_call *call)
{
    return change(call, reload, SLICE("reloaded\n"));
}

int admin_restart_component(const struct admin_call *call)
{
    return change(call, restart, SLICE("restarted\n"));
}
