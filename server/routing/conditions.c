#include "server/routing/conditions.h"

#include "http/query.h"

/* What became of the values that have a condition's name. */
struct tally {
    const struct named_condition *condition;
    bool has_passed, has_failed;
};

static int count_value(struct tally *tally, struct slice value)
{
    const struct named_condition *condition = tally->condition;
    int passes = condition->regex
                     ? regex_find(condition->regex, value)
                     : !condition->equals || slice_equals(value, slice_of(condition->equals));
    TRY(passes);
    tally->has_passed |= passes;
    tally->has_failed |= !passes;
    return 0;
}

static int make_scratch(struct trial *trial, size_t size)
{
    if (trial->scratch && size <= trial->scratch_size)
        return 0;
    trial->scratch = arena_allocate(trial->query->arena, trial->scratch_size = 2 * size);
    return trial->scratch ? 0 : -ENOMEM;
}

/* The lines of a header are one list, so a single member that passes settles it. */
static int count_headers(struct trial *trial, struct tally *tally)
{
    const struct http_fields *fields = &trial->query->request->fields;
    struct slice name = slice_of(tally->condition->name), value;
    for (uint32_t index = 0;
         !tally->has_passed && (value = http_fields_next(fields, name, &index)).data;)
        TRY(count_value(tally, value));
    tally->has_failed = false;
    return 0;
}

static int count_parameters(struct trial *trial, struct tally *tally)
{
    struct slice rest = trial->query->request->target, name = slice_of(tally->condition->name);
    slice_split(&rest, '?');
    for (struct slice value; (value = http_query_next(&rest, name)).data;) {
        TRY(make_scratch(trial, value.size));
        TRY(count_value(tally, http_query_decode(value, trial->scratch)));
    }
    return 0;
}

/* Some servers take the quotes off a cookie and decode its escapes, and some do not. */
static int count_cookie(struct trial *trial, struct tally *tally, struct slice value)
{
    TRY(count_value(tally, value));
    struct slice bare = value;
    if (value.size >= 2 && value.data[0] == '"' && value.data[value.size - 1] == '"') {
        bare = (struct slice){value.data + 1, value.size - 2};
        TRY(count_value(tally, bare));
    }
    TRY(make_scratch(trial, bare.size));
    struct slice decoded = slice_percent_decode(bare, trial->scratch);
    return decoded.size < bare.size ? count_value(tally, decoded) : 0;
}

static int count_cookies(struct trial *trial, struct tally *tally)
{
    const struct http_fields *fields = &trial->query->request->fields;
    struct slice name = slice_of(tally->condition->name);
    for (uint32_t i = 0; i < fields->count; i++) {
        if (fields->items[i].known != HTTP_COOKIE)
            continue;
        for (struct slice rest = fields->items[i].value; rest.size > 0;) {
            struct slice cookie = slice_split(&rest, ';');
            if (slice_equals(slice_trim(slice_split(&cookie, '=')), name))
                TRY(count_cookie(trial, tally, slice_trim(cookie)));
        }
    }
    return 0;
}

static int fail(struct trial *trial, enum match_key key, const struct named_condition *named)
{
    trial->mismatch = (struct mismatch){key, named};
    return HOLDS_NOT;
}

/* `holds` is the result for the route's other conditions so far. */
static int test_named(struct trial *trial, int holds, enum match_key key,
                      const struct named_conditions *conditions,
                      int (*count)(struct trial *trial, struct tally *tally))
{
    for (size_t i = 0; i < conditions->count && holds > 0; i++) {
        struct tally tally = {.condition = &conditions->items[i]};
        TRY(count(trial, &tally));
        if (tally.has_passed != tally.condition->present)
            return fail(trial, key, tally.condition);
        if (tally.has_passed && tally.has_failed)
            holds = HOLDS_MAYBE;
    }
    return holds;
}

static bool has_method(const struct match_config *match, struct slice method)
{
    for (size_t i = 0; i < match->methods.count; i++)
        if (slice_equals(method, slice_of(match->methods.items[i])))
            return true;
    return match->methods.count == 0;
}

int conditions_test(struct trial *trial, const struct match_config *match)
{
    const struct route_query *query = trial->query;
    if (match->listener && match->listener_index != query->listener_index)
        return fail(trial, MATCH_LISTENER, NULL);
    if (match->scheme == (query->secure ? SCHEME_HTTP : SCHEME_HTTPS))
        return fail(trial, MATCH_SCHEME, NULL);
    if (!has_method(match, query->request->method))
        return fail(trial, MATCH_METHOD, NULL);
    if (match->clients.count > 0 &&
        !(query->client && ip_set_has(&match->client_set, query->client)))
        return fail(trial, MATCH_CLIENT, NULL);

    int holds = test_named(trial, HOLDS, MATCH_HEADER, &match->headers, count_headers);
    holds = test_named(trial, holds, MATCH_QUERY, &match->parameters, count_parameters);
    holds = test_named(trial, holds, MATCH_COOKIE, &match->cookies, count_cookies);
    if (holds <= 0 || !match->regex)
        return holds;
    int found = regex_find(match->regex, trial->path);
    TRY(found);
    return found ? holds : fail(trial, MATCH_REGEX, NULL);
}
