/* Looks into the messages of a stream as they come, for event_inspector_end to judge. */
#include "load/script/inspector.h"

#include <stdlib.h>

static size_t picker_count(const struct script *script)
{
    return script->captures.count + script->measures.count;
}

static const struct capture *capture_at(const struct script *script, size_t place)
{
    return place < script->captures.count ? &script->captures.items[place]
                                          : &script->measures.items[place - script->captures.count];
}

static bool begin(struct event_inspector *events)
{
    const struct script *script = events->script;
    events->checks = calloc(script->expectations.count + 1, sizeof *events->checks);
    events->pickers = calloc(picker_count(script) + 1, sizeof *events->pickers);
    for (size_t i = 0; events->pickers && i < picker_count(script); i++) {
        events->pickers[i] = picker_begin(capture_at(script, i), events->user);
        /* Servers report a running total, or a total at the end. */
        if (i >= script->captures.count)
            events->pickers[i].pick = PICK_LAST;
    }
    return events->checks && events->pickers;
}

/* These two return what went wrong, or NULL. */
static const char *check_event(const struct expectation *expectation, struct event_check *check,
                               struct inspector *inspector)
{
    if (check->is_met || expectation->probe.kind == PROBE_HEADER)
        return NULL;
    struct probe_value found = probe_find(inspector, &expectation->probe);
    if (!found.text.data)
        return NULL;
    struct mismatch mismatch = expectation_compare(expectation, found, inspector);
    check->was_found = true;
    check->is_met = !mismatch.relation;
    check->last.size = 0;
    if (!check->is_met)
        text_add(&check->last, found.text);
    return mismatch.failure;
}

static const char *look_into_event(struct event_inspector *events, struct inspector *inspector)
{
    const struct script *script = events->script;
    const char *failure = events->checks || begin(events) ? NULL : INSPECTION_LACKS_MEMORY;
    for (size_t i = 0; !failure && i < script->expectations.count; i++)
        failure = check_event(&script->expectations.items[i], &events->checks[i], inspector);
    for (size_t i = 0; !failure && i < picker_count(script); i++)
        if (capture_at(script, i)->probe.kind != PROBE_HEADER)
            failure = picker_add_event(&events->pickers[i], capture_at(script, i), inspector);
    return failure;
}

void event_inspector_add(struct event_inspector *events, struct slice message)
{
    events->count++;
    if (!script_reads_body(events->script) || events->failure)
        return;
    ARENA(scratch, SCRATCH_SIZE);
    struct inspector inspector = {.user = events->user, .body = message, .scratch = &scratch};
    events->failure = look_into_event(events, &inspector);
    yyjson_doc_free(inspector.json);
}

void event_inspector_release(struct event_inspector *events)
{
    for (size_t i = 0; events->checks && i < events->script->expectations.count; i++)
        text_release(&events->checks[i].last);
    for (size_t i = 0; events->pickers && i < picker_count(events->script); i++)
        text_release(&events->pickers[i].kept);
    free(events->checks);
    free(events->pickers);
}

static bool passes(const struct expectation *expectation, struct inspector *inspector)
{
    struct probe_value found = probe_find(inspector, &expectation->probe);
    if (!found.text.data)
        return expectation->probe.kind == PROBE_HEADER;
    struct mismatch mismatch = expectation_compare(expectation, found, inspector);
    return !mismatch.relation && !mismatch.failure;
}

bool script_message_passes(const struct script *script, struct user_state *user,
                           struct slice message)
{
    ARENA(scratch, SCRATCH_SIZE);
    struct inspector inspector = {.user = user, .body = message, .scratch = &scratch};
    size_t passed = 0;
    while (passed < script->expectations.count &&
           passes(&script->expectations.items[passed], &inspector))
        passed++;
    yyjson_doc_free(inspector.json);
    return passed == script->expectations.count;
}
