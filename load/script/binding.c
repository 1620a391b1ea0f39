/* Sets the names of an op's `let`, which the user then keeps as it keeps captures. */
#include "load/model/observer.h"
#include "load/script/detail.h"
#include "load/script/script_internal.h"

static int set_name(const struct binding *binding, struct user_state *user, struct arena *arena)
{
    struct value value;
    TRY(template_evaluate(binding->template, user, arena, &value));
    if (value.text.size > TEMPLATE_TEXT_LIMIT)
        return -EDOM;
    /* The value may point into the one that it replaces. */
    struct captured bound = {.is_present = true, .is_json = value.is_json};
    text_add(&bound.text, value.text);
    if (bound.text.failed)
        return -ENOMEM;
    text_release(&user->memory->captures[binding->index].text);
    user->memory->captures[binding->index] = bound;

    const struct tracer *tracer = tracer_of(user->workload->observer);
    if (tracer)
        tracer->value(tracer, user, user->workload->symbols->captures.items[binding->index],
                      bound.text.size ? text_slice(&bound.text) : SLICE(""), NULL);
    return 0;
}

static const char *report_no_value(struct user_state *user, size_t index)
{
    struct detail detail = detail_begin(user, NULL);
    text_add(&detail.text, SLICE("let "));
    detail_add_name(&detail.text, slice_of(user->workload->symbols->captures.items[index]));
    text_add(&detail.text, SLICE(": " TEMPLATE_HAS_NO_VALUE));
    return detail_end(&detail);
}

int bindings_evaluate(const struct script *script, struct user_state *user, struct arena *arena,
                      const char **detail)
{
    if (!user_state_memory(user))
        return -ENOMEM;
    for (size_t i = 0; i < script->bindings.count; i++) {
        const struct binding *binding = &script->bindings.items[i];
        int result = set_name(binding, user, arena);
        if (result == 0)
            continue;
        struct captured *stale = &user->memory->captures[binding->index];
        text_release(&stale->text);
        stale->is_present = false;
        if (result != -EDOM)
            return result;
        *detail = report_no_value(user, binding->index);
        return -EINVAL;
    }
    return 0;
}
