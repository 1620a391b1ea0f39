/* Inspects a response: stores its cookies, applies `verify` and takes the captures. */
#include "load/decode/content_coding.h"
#include "load/model/observer.h"
#include "load/script/detail.h"
#include "load/script/grpc_status.h"
#include "load/script/inspector.h"
#include "load/template/predicate.h"

enum { MOST_STATUSES_SHOWN = 8 };

static struct detail begin_report(const struct inspector *inspector)
{
    return detail_begin(inspector->user, inspector->response ? inspector->response->request : NULL);
}

static const char *report_absence(const struct inspector *inspector, const struct probe *probe)
{
    struct detail detail = begin_report(inspector);
    probe_add_absence(&detail.text, inspector, probe);
    if (probe->kind == PROBE_JSON && inspector->body.size > 0) {
        text_add(&detail.text, SLICE("; got "));
        detail_add_value(&detail, SLICE(""), inspector->body);
    }
    return detail_end(&detail);
}

static const char *report_mismatch(const struct inspector *inspector, const struct probe *probe,
                                   struct mismatch mismatch, struct slice got)
{
    bool is_of_events = inspector->events && probe->kind != PROBE_HEADER;
    struct detail detail = begin_report(inspector);
    if (!is_of_events || probe->kind != PROBE_BODY)
        probe_add_subject(&detail.text, probe);
    if (is_of_events)
        text_add(&detail.text, detail.text.size ? SLICE(" in some event") : SLICE("some event"));
    text_format(&detail.text, ": expected %s", mismatch.relation);
    detail_add_value(&detail, probe->name, mismatch.expected);
    text_add(&detail.text, is_of_events ? SLICE(", but the last was ") : SLICE(", got "));
    detail_add_value(&detail, probe->name, got);
    return detail_end(&detail);
}

static bool is_equal(struct probe_value found, struct slice text)
{
    return slice_equals(found.text, text) || json_lookup_is_number(found.json, text);
}

static bool contains(struct probe_value found, struct slice text)
{
    return !text.size || memmem(found.text.data, found.text.size, text.data, text.size);
}

static struct mismatch unrendered(int error)
{
    return (struct mismatch){.failure =
                                 error == -EDOM ? TEMPLATE_HAS_NO_VALUE : INSPECTION_LACKS_MEMORY};
}

struct mismatch expectation_compare(const struct expectation *expectation, struct probe_value found,
                                    struct inspector *inspector)
{
    struct slice text;
    if (expectation->equals) {
        int result =
            template_render(expectation->equals, inspector->user, inspector->scratch, &text);
        if (result < 0)
            return unrendered(result);
        if (!is_equal(found, text))
            return (struct mismatch){"", .expected = text};
    }
    if (expectation->contains) {
        int result =
            template_render(expectation->contains, inspector->user, inspector->scratch, &text);
        if (result < 0)
            return unrendered(result);
        if (!contains(found, text))
            return (struct mismatch){"to contain ", .expected = text};
    }
    const struct optional_regex *regex = &expectation->regex;
    int matches = regex->pattern ? regex_extract(regex->pattern, found.text, &text) : 1;
    if (matches == 0)
        return (struct mismatch){"to match ", .expected = slice_of(regex->text)};
    return (struct mismatch){.failure = matches < 0 ? REGEX_TAKES_TOO_LONG : NULL};
}

static const char *check_value(const struct expectation *expectation, struct probe_value found,
                               struct inspector *inspector)
{
    if (!found.text.data)
        return report_absence(inspector, &expectation->probe);
    struct mismatch mismatch = expectation_compare(expectation, found, inspector);
    return mismatch.relation ? report_mismatch(inspector, &expectation->probe, mismatch, found.text)
                             : mismatch.failure;
}

/* Returns what is wrong, or NULL. */
static const char *check(const struct script *script, size_t index, struct inspector *inspector)
{
    const struct expectation *expectation = &script->expectations.items[index];
    if (!inspector->events || expectation->probe.kind == PROBE_HEADER)
        return check_value(expectation, probe_find(inspector, &expectation->probe), inspector);
    if (inspector->events->count == 0)
        return "there was no event to check";
    const struct event_check *seen = &inspector->events->checks[index];
    if (seen->is_met)
        return NULL;
    struct probe_value last = {.text = seen->last.size ? text_slice(&seen->last) : SLICE("")};
    return check_value(expectation, seen->was_found ? last : (struct probe_value){0}, inspector)
               ?: "no event passed the check";
}

static void trace_check(const struct user_state *user, const char *name, const char *failure)
{
    const struct tracer *tracer = tracer_of(user->workload->observer);
    if (tracer)
        tracer->check(tracer, user, name, failure);
}

static void judge_poll(const struct script *script, struct user_state *user)
{
    user->is_polling = script->until && !predicate_holds(script->until, user);
}

static struct inspection check_and_take(const struct script *script, struct inspector *inspector)
{
    struct user_state *user = inspector->user;
    for (size_t i = 0; i < script->expectations.count; i++) {
        const struct expectation *expectation = &script->expectations.items[i];
        const char *failure = check(script, i, inspector);
        trace_check(user, expectation->name, failure);
        if (failure)
            return (struct inspection){ERROR_KIND_VERIFY, .detail = failure,
                                       .check = expectation->name};
    }
    struct inspection inspection = captures_take(script, inspector);
    if (!inspection.cause)
        judge_poll(script, user);
    if (!inspection.cause && !user->is_polling)
        inspection = captures_require(script, user);
    if (!inspection.cause && !user->is_polling)
        inspection = measures_take(script, inspector);
    /* A poll that is not over may yet fail, and must then leave nothing behind. */
    if (inspection.cause || user->is_polling)
        captures_forget(script, user);
    return inspection;
}

struct inspection script_inspect_message(const struct script *script, struct user_state *user,
                                         const struct http_response *response, struct slice message)
{
    ARENA(scratch, SCRATCH_SIZE);
    struct inspector inspector = {response, user, message, .scratch = &scratch};
    struct inspection inspection = check_and_take(script, &inspector);
    yyjson_doc_free(inspector.json);
    return inspection;
}

struct inspection event_inspector_end(struct event_inspector *events,
                                      const struct http_response *response)
{
    if (events->failure)
        return (struct inspection){ERROR_KIND_VERIFY, .detail = events->failure};
    ARENA(scratch, SCRATCH_SIZE);
    struct inspector inspector = {response, events->user, .scratch = &scratch, .events = events};
    return check_and_take(events->script, &inspector);
}

bool script_reads_body(const struct script *script)
{
    return script && script->needs_body;
}

static struct inspection look_into(const struct script *script, struct user_state *user,
                                   const struct http_response *response)
{
    if (response->events)
        return event_inspector_end(response->events, response);
    TEXT(decoded);
    struct slice body = response->body;
    struct problem problem;
    int result = content_decode(&response->head->fields, INSPECTED_BODY_LIMIT_MIB, &body, &decoded,
                                &problem);
    if (result == 0)
        return script_inspect_message(script, user, response, body);
    struct detail detail = detail_begin(user, NULL);
    text_add(&detail.text, slice_of(problem.text));
    return (struct inspection){result == -ENOMEM ? ERROR_KIND_MEMORY : ERROR_KIND_DECODING,
                               .detail = detail_end(&detail)};
}

static int take_cookies(struct user_state *user, const struct http_response *response)
{
    if (!response_sets_cookies(response))
        return 0;
    return user_state_memory(user) ? response_store_cookies(response, &user->memory->jar) : -ENOMEM;
}

static bool allows(const struct script *script, unsigned status)
{
    for (size_t i = 0; i < script->statuses.count; i++)
        if (status >= script->statuses.items[i].first && status <= script->statuses.items[i].last)
            return true;
    return !script->statuses.count && status < LEAST_FAILING_STATUS;
}

static struct inspection refuse_status(const struct script *script, struct user_state *user)
{
    if (user->status >= LEAST_FAILING_STATUS)
        return (struct inspection){.has_bad_status = true};
    struct detail detail = detail_begin(user, NULL);
    text_add(&detail.text, SLICE("the status: expected "));
    for (size_t i = 0; i < MIN(script->statuses.count, MOST_STATUSES_SHOWN); i++) {
        const struct status_range *range = &script->statuses.items[i];
        text_format(&detail.text, "%s%u", i ? " or " : "", (unsigned)range->first);
        if (range->last != range->first)
            text_format(&detail.text, "-%u", (unsigned)range->last);
    }
    text_format(&detail.text, "%s, got %u",
                script->statuses.count > MOST_STATUSES_SHOWN ? " or others" : "", user->status);
    return (struct inspection){ERROR_KIND_VERIFY, .detail = detail_end(&detail), .check = "status"};
}

static struct inspection inspect_grpc(struct user_state *user, const struct http_response *response)
{
    const char *failure = grpc_may_have_failed(response) ? grpc_failure(response, user) : NULL;
    return (struct inspection){failure ? ERROR_KIND_GRPC : ERROR_KIND_NONE, .detail = failure};
}

struct inspection script_inspect(const struct script *script, struct user_state *user,
                                 const struct http_response *response)
{
    const struct http_head *head = response->head;
    if (!script)
        return head->status >= LEAST_FAILING_STATUS ? (struct inspection){.has_bad_status = true}
                                                    : inspect_grpc(user, response);
    user->status = head->status;
    if (user->phase->keeps_cookies && !script->is_daemon && take_cookies(user, response) < 0)
        return (struct inspection){ERROR_KIND_VERIFY, .detail = INSPECTION_LACKS_MEMORY};
    if (!allows(script, head->status)) {
        struct inspection refusal = refuse_status(script, user);
        if (script->statuses.count)
            trace_check(user, "status", refusal.detail ?: "it is not among those allowed");
        return refusal;
    }
    if (script->statuses.count)
        trace_check(user, "status", NULL);

    struct inspection inspection =
        script->reads_grpc_status ? (struct inspection){0} : inspect_grpc(user, response);
    if (inspection.cause)
        return inspection;
    if (script->expectations.count || script->captures.count || script->measures.count)
        return look_into(script, user, response);
    judge_poll(script, user);
    return inspection;
}
