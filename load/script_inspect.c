/* The way back: cookies, `verify` and captures. */
#include "config/op.h"
#include "load/json_lookup.h"
#include "load/predicate.h"
#include "load/script_parts.h"

enum { SCRATCH_SIZE = 1 << 10 };

static const char out_of_memory[] = "there is no memory to look into the response";
static const char too_much_work[] = "a regex takes too much work on the response";

struct reading {
    const struct http_head *head;
    struct slice body;
    struct arena *scratch;
    json_t *json; /* parsed at first use */
    bool is_parsed;
};

struct finding {
    struct slice text; /* its data is NULL if the part is not there */
    const json_t *json;
};

static struct finding find(struct reading *reading, const struct probe *probe)
{
    if (probe->kind == PROBE_BODY)
        return (struct finding){.text = reading->body.size ? reading->body : SLICE("")};
    if (probe->kind == PROBE_HEADER)
        return (struct finding){.text = http_fields_find(&reading->head->fields, probe->name)};
    if (!reading->is_parsed)
        reading->json = json_lookup_parse(reading->body);
    reading->is_parsed = true;
    const json_t *value = json_lookup(reading->json, probe->name, reading->scratch);
    return (struct finding){value ? json_lookup_text(value, reading->scratch) : (struct slice){0},
                            value};
}

static bool is_equal(struct finding found, struct slice text)
{
    return slice_equals(found.text, text) || json_lookup_is_number(found.json, text);
}

static bool contains(struct finding found, struct slice text)
{
    return !text.size || memmem(found.text.data, found.text.size, text.data, text.size);
}

static bool passes(struct finding found, bool test(struct finding, struct slice),
                   const struct template *wanted, const struct stanza *stanza, struct arena *arena)
{
    struct slice text;
    return !wanted || (template_render(wanted, stanza, arena, &text) == 0 && test(found, text));
}

/* This and the next two return what is wrong, or NULL. */
static const char *check(const struct expectation *expectation, const struct stanza *stanza,
                         struct reading *reading)
{
    struct finding found = find(reading, &expectation->probe);
    if (!found.text.data ||
        !passes(found, is_equal, expectation->equals, stanza, reading->scratch) ||
        !passes(found, contains, expectation->contains, stanza, reading->scratch))
        return expectation->complaint;
    int matches =
        expectation->regex ? pattern_extract(expectation->regex, found.text, &found.text) : 1;
    return matches < 0 ? too_much_work : matches ? NULL : expectation->complaint;
}

static const char *take(const struct capture *capture, struct stanza *stanza,
                        struct reading *reading)
{
    if (!stanza_memory(stanza))
        return out_of_memory;
    struct finding found = find(reading, &capture->probe);
    int matches = capture->regex ? pattern_extract(capture->regex, found.text, &found.text)
                                 : found.text.data && !json_is_null(found.json);
    struct captured *captured = &stanza->memory->captures[capture->index];
    text_release(&captured->text);
    captured->is_present = matches > 0;
    if (captured->is_present)
        text_add(&captured->text, found.text);
    return matches < 0 ? too_much_work : captured->text.failed ? out_of_memory : NULL;
}

static void forget_captures(const struct script *script, struct stanza *stanza)
{
    for (size_t i = 0; stanza->memory && i < script->captures.count; i++)
        stanza->memory->captures[script->captures.items[i].index].is_present = false;
}

static const char *look_into(const struct script *script, struct stanza *stanza,
                             const struct http_head *head, struct slice body)
{
    ARENA(scratch, SCRATCH_SIZE);
    struct reading reading = {head, body, .scratch = &scratch};
    const char *complaint = NULL;
    for (size_t i = 0; !complaint && i < script->expectations.count; i++)
        complaint = check(&script->expectations.items[i], stanza, &reading);
    for (size_t i = 0; !complaint && i < script->captures.count; i++)
        if ((complaint = take(&script->captures.items[i], stanza, &reading)))
            forget_captures(script, stanza);
    json_decref(reading.json);
    return complaint;
}

static int take_cookies(struct stanza *stanza, const struct http_fields *fields)
{
    for (uint32_t i = 0; i < fields->count; i++) {
        if (!slice_equals_ignoring_case(fields->items[i].name, SLICE("Set-Cookie")))
            continue;
        if (!stanza_memory(stanza))
            return -ENOMEM;
        TRY(cookie_jar_take(&stanza->memory->jar, fields->items[i].value, stanza->target,
                            cookie_now()));
    }
    return 0;
}

static bool allows(const struct script *script, unsigned status)
{
    for (size_t i = 0; i < script->statuses.count; i++)
        if (status >= script->statuses.items[i].first && status <= script->statuses.items[i].last)
            return true;
    return !script->statuses.count && status < LEAST_FAILING_STATUS;
}

static enum inspection unverified(const char *complaint, const char **detail)
{
    *detail = complaint;
    return INSPECTION_UNVERIFIED;
}

enum inspection script_inspect(const struct script *script, struct stanza *stanza,
                               const struct http_head *response, struct slice body,
                               const char **detail)
{
    stanza->status = response->status;
    if (stanza->phase->is_flow && !script->is_daemon && take_cookies(stanza, &response->fields) < 0)
        return unverified(out_of_memory, detail);
    if (!allows(script, response->status))
        return response->status >= LEAST_FAILING_STATUS
                   ? INSPECTION_BAD_STATUS
                   : unverified("the status is not one of those expected", detail);
    if (script->expectations.count || script->captures.count) {
        const char *complaint = look_into(script, stanza, response, body);
        if (complaint)
            return unverified(complaint, detail);
    }
    /* A poll that is not over may yet fail, and must then leave nothing behind. */
    stanza->is_polling = script->until && !predicate_holds(script->until, stanza);
    if (stanza->is_polling)
        forget_captures(script, stanza);
    return INSPECTION_PASSED;
}
