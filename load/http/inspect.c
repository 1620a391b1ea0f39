/* Inspects a response: stores its cookies, applies `verify` and takes the captures. */
#include "load/http/content_coding.h"
#include "load/http/detail.h"
#include "load/http/grpc_status.h"
#include "load/http/script_internal.h"
#include "load/template/predicate.h"
#include "load/util/json_lookup.h"

enum { SCRATCH_SIZE = 1 << 10, MOST_STATUSES_SHOWN = 8 };

static const char out_of_memory[] = "there is no memory to look into the response";
static const char too_much_work[] = "a regex takes too much work on the response";

struct inspector {
    const struct http_response *response;
    struct user_state *user;
    struct slice body; /* decoded */
    struct arena *scratch;
    yyjson_doc *json; /* parsed at first use */
    yyjson_read_err json_error;
};

struct probe_value {
    struct slice text; /* its data is NULL if the part is not there */
    yyjson_val *json;
};

static yyjson_val *json_of(struct inspector *inspector)
{
    struct slice text = inspector->body, mark = SLICE("\xef\xbb\xbf");
    if (!inspector->json && !inspector->json_error.code)
        inspector->json =
            json_lookup_parse(slice_after(text, slice_starts_with(text, mark) ? mark.size : 0), 0,
                              &inspector->json_error);
    return yyjson_doc_get_root(inspector->json);
}

static struct probe_value find(struct inspector *inspector, const struct probe *probe)
{
    if (probe->kind == PROBE_BODY)
        return (struct probe_value){.text = inspector->body.size ? inspector->body : SLICE("")};
    if (probe->kind == PROBE_HEADER)
        return (struct probe_value){.text = response_field(inspector->response, probe->name)};
    yyjson_val *value = json_lookup(json_of(inspector), probe->name);
    return (struct probe_value){
        value ? json_lookup_text(value, inspector->scratch) : (struct slice){0}, value};
}

static void add_subject(struct text *into, const struct probe *probe)
{
    static const char *const subjects[] = {[PROBE_BODY] = "the body",
                                           [PROBE_HEADER] = "the header ",
                                           [PROBE_JSON] = "the JSON value at "};
    text_add(into, slice_of(subjects[probe->kind]));
    detail_add_name(into, probe->kind == PROBE_JSON && !probe->name.size ? SLICE("the top")
                                                                         : probe->name);
}

static void add_absence(struct text *into, const struct inspector *inspector,
                        const struct probe *probe)
{
    add_subject(into, probe);
    text_add(into, SLICE(" is missing"));
    if (probe->kind != PROBE_JSON || inspector->json)
        return;
    if (inspector->body.size == 0)
        text_add(into, SLICE(", as the body is empty"));
    else
        text_format(into, ", as the body is not JSON (%s at byte %zu)", inspector->json_error.msg,
                    inspector->json_error.pos);
}

static const char *report_absence(const struct inspector *inspector, const struct probe *probe)
{
    struct detail detail = detail_begin(inspector->user, inspector->response->request);
    add_absence(&detail.text, inspector, probe);
    if (probe->kind == PROBE_JSON && inspector->body.size > 0) {
        text_add(&detail.text, SLICE("; got "));
        detail_add_value(&detail, SLICE(""), inspector->body);
    }
    return detail_end(&detail);
}

static const char *report_mismatch(const struct inspector *inspector, const struct probe *probe,
                                   const char *relation, struct slice expected, struct slice got)
{
    struct detail detail = detail_begin(inspector->user, inspector->response->request);
    add_subject(&detail.text, probe);
    text_format(&detail.text, ": expected %s", relation);
    detail_add_value(&detail, probe->name, expected);
    text_add(&detail.text, SLICE(", got "));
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

/* This and the next two return what is wrong, or NULL. */
static const char *check(const struct expectation *expectation, struct inspector *inspector)
{
    const struct probe *probe = &expectation->probe;
    struct probe_value found = find(inspector, probe);
    if (!found.text.data)
        return report_absence(inspector, probe);

    struct slice text;
    if (expectation->equals) {
        if (template_render(expectation->equals, inspector->user, inspector->scratch, &text) < 0)
            return out_of_memory;
        if (!is_equal(found, text))
            return report_mismatch(inspector, probe, "", text, found.text);
    }
    if (expectation->contains) {
        if (template_render(expectation->contains, inspector->user, inspector->scratch, &text) < 0)
            return out_of_memory;
        if (!contains(found, text))
            return report_mismatch(inspector, probe, "to contain ", text, found.text);
    }
    const struct optional_regex *regex = &expectation->regex;
    int matches = regex->pattern ? regex_extract(regex->pattern, found.text, &text) : 1;
    if (matches == 0)
        return report_mismatch(inspector, probe, "to match ", slice_of(regex->text), found.text);
    return matches < 0 ? too_much_work : NULL;
}

static const char *take(const struct capture *capture, struct inspector *inspector)
{
    if (!user_state_memory(inspector->user))
        return out_of_memory;
    struct probe_value found = find(inspector, &capture->probe);
    int matches = capture->regex ? regex_extract(capture->regex, found.text, &found.text)
                                 : found.text.data && !yyjson_is_null(found.json);
    struct captured *captured = &inspector->user->memory->captures[capture->index];
    text_release(&captured->text);
    captured->is_present = matches > 0;
    if (captured->is_present) {
        text_add(&captured->text, found.text);
    } else if (capture->regex) {
        text_add(&captured->text, SLICE("its regex does not match the body"));
    } else if (found.json) {
        add_subject(&captured->text, &capture->probe);
        text_add(&captured->text, SLICE(" is null"));
    } else {
        add_absence(&captured->text, inspector, &capture->probe);
    }
    return matches < 0 ? too_much_work : captured->text.failed ? out_of_memory : NULL;
}

static void forget_captures(const struct script *script, struct user_state *user)
{
    for (size_t i = 0; user->memory && i < script->captures.count; i++) {
        struct captured *captured = &user->memory->captures[script->captures.items[i].index];
        text_release(&captured->text);
        captured->is_present = false;
    }
}

static struct inspection check_and_take(const struct script *script, struct inspector *inspector)
{
    const char *failure;
    for (size_t i = 0; i < script->expectations.count; i++)
        if ((failure = check(&script->expectations.items[i], inspector)))
            return (struct inspection){ERROR_KIND_VERIFY, .detail = failure,
                                       .check = script->expectations.items[i].name};
    for (size_t i = 0; i < script->captures.count; i++)
        if ((failure = take(&script->captures.items[i], inspector))) {
            forget_captures(script, inspector->user);
            return (struct inspection){ERROR_KIND_VERIFY, .detail = failure};
        }
    return (struct inspection){0};
}

static struct inspection look_into(const struct script *script, struct user_state *user,
                                   const struct http_response *response)
{
    ARENA(scratch, SCRATCH_SIZE);
    TEXT(decoded);
    struct inspector inspector = {response, user, response->body, .scratch = &scratch};
    struct problem problem;
    int result = content_decode(&response->head->fields, INSPECTED_BODY_LIMIT_MIB, &inspector.body,
                                &decoded, &problem);
    if (result < 0) {
        struct detail detail = detail_begin(user, NULL);
        text_add(&detail.text, slice_of(problem.text));
        return (struct inspection){result == -ENOMEM ? ERROR_KIND_MEMORY : ERROR_KIND_DECODING,
                                   .detail = detail_end(&detail)};
    }
    struct inspection inspection = check_and_take(script, &inspector);
    yyjson_doc_free(inspector.json);
    return inspection;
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
        return (struct inspection){ERROR_KIND_VERIFY, .detail = out_of_memory};
    if (!allows(script, head->status))
        return refuse_status(script, user);

    struct inspection inspection =
        script->reads_grpc_status ? (struct inspection){0} : inspect_grpc(user, response);
    if (!inspection.cause && (script->expectations.count || script->captures.count))
        inspection = look_into(script, user, response);
    if (inspection.cause)
        return inspection;
    /* A poll that is not over may yet fail, and must then leave nothing behind. */
    user->is_polling = script->until && !predicate_holds(script->until, user);
    if (user->is_polling)
        forget_captures(script, user);
    return inspection;
}
