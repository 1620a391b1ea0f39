/* Takes an op's captures and measures from its response. */
#include "base/strings/json_text.h"
#include "load/expr/expression.h"
#include "load/model/observer.h"
#include "load/script/detail.h"
#include "load/script/inspector.h"
#include "load/template/seed.h"

#include <stdlib.h>

static void add_to_all(struct picker *picker, struct probe_value match)
{
    text_add(&picker->kept, picker->count == 1 ? SLICE("[") : SLICE(","));
    if (!match.json) {
        text_add_json(&picker->kept, match.text);
        return;
    }
    size_t size = 0;
    char *written = yyjson_val_write(match.json, 0, &size);
    picker->kept.failed |= !written;
    text_add(&picker->kept, (struct slice){written, size});
    free(written);
}

/* Returns whether more are wanted. A random pick is a reservoir sample of one. */
static bool offer(struct picker *picker, struct probe_value match)
{
    picker->count++;
    if (picker->pick == PICK_ALL)
        add_to_all(picker, match);
    else if (picker->pick != PICK_RANDOM || random_below(&picker->random, picker->count) == 0)
        picker->chosen = match;
    return picker->pick != PICK_FIRST;
}

static bool offer_text(void *picker, struct slice text)
{
    return offer(picker, (struct probe_value){.text = text.size ? text : SLICE("")});
}

static bool offer_json(void *picker, yyjson_val *value)
{
    return yyjson_is_null(value) || offer(picker, (struct probe_value){.json = value});
}

/* Returns 0, or -E2BIG for a regex that takes too long. */
static int offer_fields(struct picker *picker, const struct capture *capture,
                        const struct http_fields *fields)
{
    for (uint32_t i = 0; i < fields->count && !(picker->count && picker->pick == PICK_FIRST); i++) {
        if (!slice_equals_ignoring_case(fields->items[i].name, capture->probe.name))
            continue;
        if (capture->regex)
            TRY(regex_extract_each(capture->regex, fields->items[i].value, offer_text, picker));
        else
            offer_text(picker, fields->items[i].value);
    }
    return 0;
}

/* Returns 0, or -E2BIG for a regex that takes too long. */
static int offer_matches(struct picker *picker, const struct capture *capture,
                         struct inspector *inspector)
{
    const struct http_response *response = inspector->response;
    struct slice name = capture->probe.name;
    if (capture->probe.kind == PROBE_HEADER) {
        if (!response)
            return 0;
        TRY(offer_fields(picker, capture, &response->head->fields));
        return offer_fields(picker, capture, response->trailers);
    }
    if (capture->regex)
        return regex_extract_each(capture->regex, inspector->body, offer_text, picker);
    if (capture->has_pick) {
        json_lookup_each(inspector_json(inspector), name, offer_json, picker);
    } else {
        yyjson_val *value = json_lookup(inspector_json(inspector), name);
        if (value)
            offer_json(picker, value);
    }
    return 0;
}

struct picker picker_begin(const struct capture *capture, const struct user_state *user)
{
    struct picker picker = {.pick = capture->pick};
    if (capture->pick == PICK_RANDOM)
        picker.random.state = user_seed(user) ^ capture->salt;
    return picker;
}

/* Missing if nothing has matched, or memory is out. */
static struct value picker_value(const struct picker *picker, struct arena *scratch)
{
    yyjson_val *json = picker->chosen.json;
    if (json)
        return (struct value){json_lookup_text(json, scratch), !yyjson_is_str(json)};
    if (picker->chosen.text.data || picker->count == 0 || picker->kept.failed)
        return (struct value){.text = picker->chosen.text};
    struct slice kept = picker->kept.size ? text_slice(&picker->kept) : SLICE("");
    return picker->pick == PICK_ALL
               ? (struct value){ARENA_JOIN(scratch, kept, SLICE("]")), .is_json = true}
               : (struct value){kept, picker->kept_is_json};
}

const char *picker_add_event(struct picker *picker, const struct capture *capture,
                             struct inspector *inspector)
{
    if (picker->pick == PICK_FIRST && picker->count > 0)
        return NULL;
    if (offer_matches(picker, capture, inspector) < 0)
        return REGEX_TAKES_TOO_LONG;
    if (picker->chosen.json || picker->chosen.text.data) {
        struct value value = picker_value(picker, inspector->scratch);
        picker->chosen = (struct probe_value){0};
        picker->kept.size = 0;
        picker->kept.failed |= !value.text.data;
        picker->kept_is_json = value.is_json;
        text_add(&picker->kept, value.text);
    }
    if (picker->kept.size > INSPECTED_BODY_LIMIT_MIB << 20)
        return "what a capture has picked from the events is too large to keep";
    return picker->kept.failed ? INSPECTION_LACKS_MEMORY : NULL;
}

/* `place` is the capture's among a stream's pickers. `*value` is missing if nothing matches.
 * Returns what went wrong, or NULL. */
static const char *extract(const struct capture *capture, size_t place, struct inspector *inspector,
                           struct value *value)
{
    struct picker own = picker_begin(capture, inspector->user);
    const struct event_inspector *events = inspector->events;
    bool is_of_events = events && capture->probe.kind != PROBE_HEADER;
    const struct picker *picker = is_of_events && events->pickers ? &events->pickers[place] : &own;
    int result = is_of_events ? 0 : offer_matches(&own, capture, inspector);
    *value = picker_value(picker, inspector->scratch);
    text_release(&own.kept);
    if (result < 0)
        return REGEX_TAKES_TOO_LONG;
    return picker->count && !value->text.data ? INSPECTION_LACKS_MEMORY : NULL;
}

static void add_why_missing(struct text *into, const struct capture *capture,
                            struct inspector *inspector)
{
    const struct probe *probe = &capture->probe;
    if (capture->regex && probe->kind == PROBE_HEADER) {
        text_add(into, SLICE("its regex does not match "));
        probe_add_subject(into, probe);
        return;
    }
    if (capture->regex) {
        text_add(into, inspector->events ? SLICE("its regex matches no event")
                                         : SLICE("its regex does not match the body"));
        return;
    }
    yyjson_val *found = probe_find(inspector, probe).json;
    if (!found) {
        probe_add_absence(into, inspector, probe);
        return;
    }
    probe_add_subject(into, probe);
    text_add(into, yyjson_is_null(found) ? SLICE(" is null") : SLICE(" has nothing to pick"));
}

static const char *take(const struct capture *capture, size_t place, struct inspector *inspector)
{
    struct user_state *user = inspector->user;
    if (!user_state_memory(user))
        return INSPECTION_LACKS_MEMORY;
    struct value value;
    const char *failure = extract(capture, place, inspector, &value);
    if (failure)
        return failure;
    struct captured *captured = &user->memory->captures[capture->index];
    text_release(&captured->text);
    *captured = (struct captured){.is_present = value.text.data, .is_json = value.is_json};
    if (captured->is_present)
        text_add(&captured->text, value.text);
    else
        add_why_missing(&captured->text, capture, inspector);
    if (captured->text.failed)
        return INSPECTION_LACKS_MEMORY;

    const struct tracer *tracer = tracer_of(user->workload->observer);
    if (tracer)
        tracer->value(tracer, user, capture->name, value.text,
                      captured->is_present ? NULL : captured->text.data);
    return NULL;
}

static struct inspection failed(const char *detail)
{
    return (struct inspection){ERROR_KIND_VERIFY, .detail = detail};
}

struct inspection captures_take(const struct script *script, struct inspector *inspector)
{
    for (size_t i = 0; i < script->captures.count; i++) {
        const char *failure = take(&script->captures.items[i], i, inspector);
        if (failure)
            return failed(failure);
    }
    return (struct inspection){0};
}

struct inspection captures_require(const struct script *script, struct user_state *user)
{
    for (size_t i = 0; i < script->captures.count; i++) {
        const struct capture *capture = &script->captures.items[i];
        const struct captured *captured = &user->memory->captures[capture->index];
        if (!capture->check || captured->is_present)
            continue;
        struct detail detail = detail_begin(user, NULL);
        text_format(&detail.text, "the %s is required, but %s", capture->check,
                    captured->text.data);
        return (struct inspection){ERROR_KIND_VERIFY, .detail = detail_end(&detail),
                                   .check = capture->check};
    }
    return (struct inspection){0};
}

void captures_forget(const struct script *script, struct user_state *user)
{
    for (size_t i = 0; user->memory && i < script->captures.count; i++) {
        struct captured *captured = &user->memory->captures[script->captures.items[i].index];
        text_release(&captured->text);
        captured->is_present = false;
    }
}

struct inspection measures_take(const struct script *script, struct inspector *inspector)
{
    if (!script->measures.count)
        return (struct inspection){0};
    struct user_state *user = inspector->user;
    if (!user_state_memory(user))
        return failed(INSPECTION_LACKS_MEMORY);
    struct text *taken = &user->memory->measurements;
    text_release(taken);
    const struct tracer *tracer = tracer_of(user->workload->observer);
    for (size_t i = 0; i < script->measures.count; i++) {
        struct measurement measurement = {.name = script->measures.items[i].name};
        struct value value;
        const char *failure =
            extract(&script->measures.items[i], script->captures.count + i, inspector, &value);
        if (failure)
            return failed(failure);
        bool is_number = term_to_number(term_of_text(slice_trim(value.text)), &measurement.value);
        if (is_number)
            text_add(taken, (struct slice){(const char *)&measurement, sizeof measurement});
        if (tracer)
            tracer->value(tracer, user, measurement.name,
                          is_number ? value.text : (struct slice){0},
                          is_number ? NULL : "the response has no such number");
    }
    if (taken->failed)
        return failed(INSPECTION_LACKS_MEMORY);
    return (struct inspection){.measurements = (const void *)taken->data,
                               .measurement_count =
                                   (unsigned)(taken->size / sizeof(struct measurement))};
}
