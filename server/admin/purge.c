#include "server/admin/purge.h"

#include "http/query.h"
#include "server/cache/key.h"

#include <inttypes.h>

static const char *const parameter_names[] = {
    [CACHE_PURGE_URL] = "url", [CACHE_PURGE_PREFIX] = "prefix", [CACHE_PURGE_TAG] = "tag"};

/* A program percent-encodes the parameter, and a person pastes it as it is. The two cannot always
 * be told apart, as in url=http://a/b%20c. Removing too little is the worse mistake, so both
 * readings are purged. */
struct purge {
    enum cache_purge by;
    struct reading {
        struct slice text;
        struct slice shared; /* of a URL: what it is stored under on a route with its own `key` */
    } readings[2];
    size_t count;
};

static bool has_scheme(struct slice text)
{
    struct slice scheme = slice_split(&text, ':');
    return slice_starts_with(text, SLICE("//")) &&
           (slice_equals_ignoring_case(scheme, SLICE("http")) ||
            slice_equals_ignoring_case(scheme, SLICE("https")));
}

/* Into the forms that the store has. */
static int read_url(struct slice text, struct arena *arena, struct reading *reading,
                    struct problem *problem)
{
    if (!has_scheme(text))
        return problem_set(problem, -EINVAL, "give the whole URL, as in https://example.com/news/");
    struct url url;
    TRY(url_parse(text, arena, &url, problem));
    reading->text = cache_public_url(arena, url.scheme == URL_HTTPS, slice_of(url.authority),
                                     slice_of(url.target));
    if (!reading->text.data)
        return -ENOMEM;
    struct slice query = reading->text;
    reading->shared = ARENA_JOIN(arena, slice_split(&query, '?'), SLICE("#"));
    return reading->shared.data ? 0 : -ENOMEM;
}

static int add_reading(struct purge *purge, struct slice text, struct arena *arena,
                       struct problem *problem)
{
    if (purge->by == CACHE_PURGE_PREFIX && text.data[text.size - 1] == '*')
        return problem_set(problem, -EINVAL, "a prefix takes no *: leave it off");
    struct reading reading = {.text = text};
    if (purge->by != CACHE_PURGE_TAG)
        TRY(read_url(text, arena, &reading, problem));
    if (purge->count == 0 || !slice_equals(purge->readings[0].text, reading.text))
        purge->readings[purge->count++] = reading;
    return 0;
}

/* An & after a ? belongs to a URL that was pasted. */
static bool has_further_parameter(struct slice value)
{
    struct slice before_query = slice_split(&value, '?');
    return memchr(before_query.data, '&', before_query.size);
}

static int read_purge(struct slice target, struct arena *arena, struct purge *purge,
                      struct problem *problem)
{
    struct slice value = target;
    slice_split(&value, '?');
    struct slice name = slice_split(&value, '=');
    size_t by = 0;
    while (by < COUNT_OF(parameter_names) && !slice_equals(name, slice_of(parameter_names[by])))
        by++;
    if (by == COUNT_OF(parameter_names) || value.size == 0 || has_further_parameter(value))
        return problem_set(problem, -EINVAL, "give one of ?url=URL, ?prefix=URL and ?tag=TAG");

    *purge = (struct purge){.by = (enum cache_purge)by};
    char *decoded = arena_allocate(arena, value.size);
    if (!decoded)
        return -ENOMEM;
    bool may_be_pasted = purge->by == CACHE_PURGE_TAG || has_scheme(value);
    if (may_be_pasted)
        TRY(add_reading(purge, value, arena, problem));
    int result = add_reading(purge, http_query_decode(value, decoded), arena, problem);
    return result == -EINVAL && may_be_pasted ? 0 : result;
}

/* It counts as a request of the generation, which keeps the store alive while the purge parks. */
static uint64_t run_purge(const struct purge *purge, const struct generation *generation)
{
    struct cache_store *store = generation->cache->store;
    uint64_t count = 0;
    site_count_request(&generation->site, 1);
    for (size_t i = 0; i < purge->count; i++) {
        const struct reading *reading = &purge->readings[i];
        count += cache_store_purge(store, purge->by, reading->text);
        if (reading->shared.data)
            count += cache_store_purge(store, CACHE_PURGE_URL, reading->shared);
    }
    metric_add(generation->cache->purged, (int64_t)count);
    site_count_request(&generation->site, -1);
    return count;
}

int admin_purge_cache(const struct admin_call *call)
{
    struct exchange *exchange = call->exchange;
    struct purge purge = {0};
    struct problem problem;
    TEXT(answer);
    int result = read_purge(exchange->request.target, exchange->arena, &purge, &problem);
    if (result == -EINVAL) {
        text_format(&answer, "Nothing was purged: %s\n", problem.text);
        return answer.failed ? -ENOMEM : admin_say(exchange, 400, text_slice(&answer));
    }
    TRY(result);
    const struct generation *generation = reloader_current(call->reloader);
    text_format(&answer, "{\"purged\": %" PRIu64 "}\n",
                generation && generation->cache ? run_purge(&purge, generation) : 0);
    return admin_send_json(exchange, &answer);
}
