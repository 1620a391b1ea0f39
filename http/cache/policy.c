#include "http/cache/policy.h"

#include "base/clock.h"
#include "http/date.h"

#include <ctype.h>

/* RFC 9111 4.2.2: a tenth of the time since the last change, but a day at most. */
enum { HEURISTIC_DIVISOR = 10, HEURISTIC_LIMIT_S = 24 * 3600 };

/* Every duration is held to this, so that a sum of three cannot overflow. */
static int64_t from_seconds(int64_t seconds)
{
    return MIN(MAX(seconds, 0), (int64_t)DELTA_SECONDS_LIMIT) * (int64_t)SECOND;
}

static int64_t bounded(uint64_t duration_ns)
{
    return (int64_t)MIN(duration_ns, DELTA_SECONDS_LIMIT * SECOND);
}

static int64_t duration_of(const struct cache_directives *directives,
                           enum cache_directive directive)
{
    return from_seconds(directives->seconds[directive]);
}

static bool has_field(const struct http_head *response, struct slice name)
{
    return http_fields_find(&response->fields, name).data;
}

/* One line, in any case, with every digit and space in its place (RFC 9111 4.2). */
static bool read_date(const struct http_head *response, struct slice name, int64_t *time_s)
{
    uint32_t index = 0;
    struct slice text = http_fields_next(&response->fields, name, &index);
    char upper[sizeof "Wednesday, 01-Jan-70 00:00:00 GMT"];
    if (text.size < sizeof "Thu," || text.size > sizeof upper ||
        http_fields_next(&response->fields, name, &index).data ||
        (text.data[strlen("Thu")] == ',' && text.size != HTTP_DATE_SIZE))
        return false;
    for (size_t i = 0; i < text.size; i++)
        upper[i] = (char)toupper((unsigned char)text.data[i]);
    return http_date_parse((struct slice){upper, text.size}, time_s);
}

static bool is_heuristically_cacheable(unsigned status)
{
    static const unsigned statuses[] = {200, 203, 204, 300, 301, 308, 404, 405, 410, 414, 501};
    for (size_t i = 0; i < COUNT_OF(statuses); i++)
        if (status == statuses[i])
            return true;
    return false;
}

/* These answer a request's own range, condition, credentials or headers, or its sender's rate. */
static bool is_for_one_request(unsigned status)
{
    static const unsigned statuses[] = {206, 304, 407, 412, 416, 417, 428, 429, 431, 511};
    for (size_t i = 0; i < COUNT_OF(statuses); i++)
        if (status == statuses[i])
            return true;
    return status < 200;
}

static bool is_stream(const struct http_head *response)
{
    return http_is_stream(&response->fields) || response->expects_trailers ||
           has_field(response, SLICE("Trailer"));
}

static bool is_refused(const struct http_head *response, const struct cache_directives *directives)
{
    if (is_for_one_request(response->status) || is_stream(response) ||
        directives_have(directives, DIRECTIVE_PRIVATE))
        return true;
    /* RFC 9111 5.2.2.3: the no-store beside it is for caches that do not know the status. */
    return directives_have(directives, DIRECTIVE_MUST_UNDERSTAND)
               ? http_status_reason(response->status).size == 0
               : directives_have(directives, DIRECTIVE_NO_STORE);
}

/* RFC 9111 4.2.3 and 5.1. A Date is rounded down, so up to a second of its age is not real. */
static int64_t initial_age_ns(const struct http_head *response, const struct cache_context *context,
                              int64_t date_s)
{
    struct slice ages = http_fields_find(&response->fields, SLICE("Age"));
    uint32_t age_s;
    if (!delta_seconds_parse(http_list_take(&ages), &age_s))
        age_s = 0;
    int64_t apparent_ns = from_seconds((int64_t)(context->received_wall_ns / SECOND) - date_s - 1);
    int64_t delay_ns = bounded(clock_between(context->sent_ns, context->received_ns));
    return MAX(apparent_ns, from_seconds(age_s) + delay_ns);
}

/* RFC 9111 4.2.1. False if the response states none. */
static bool read_lifetime(const struct http_head *response,
                          const struct cache_directives *directives, int64_t date_s,
                          int64_t *lifetime_ns)
{
    int64_t expires_s;
    if (directives_have(directives, DIRECTIVE_S_MAXAGE))
        *lifetime_ns = duration_of(directives, DIRECTIVE_S_MAXAGE);
    else if (directives_have(directives, DIRECTIVE_MAX_AGE))
        *lifetime_ns = duration_of(directives, DIRECTIVE_MAX_AGE);
    else if (read_date(response, SLICE("Expires"), &expires_s))
        *lifetime_ns = from_seconds(expires_s - date_s);
    else if (has_field(response, SLICE("Expires")))
        *lifetime_ns = 0;
    else
        return false;
    return true;
}

/* A ttl runs from the response's arrival, or a slow upstream would use it all up. */
static int64_t guess_lifetime_ns(const struct http_head *response,
                                 const struct cache_context *context, int64_t date_s,
                                 int64_t age_ns)
{
    int64_t modified_s;
    if (http_list_has(http_fields_find(&response->fields, SLICE("Pragma")), SLICE("no-cache")) &&
        !has_field(response, CACHE_CONTROL) && context->ttl_ns > 0)
        return 0;
    if (context->ttl_ns > 0)
        return age_ns + bounded(context->ttl_ns);
    return read_date(response, SLICE("Last-Modified"), &modified_s)
               ? from_seconds(MIN((date_s - modified_s) / HEURISTIC_DIVISOR, HEURISTIC_LIMIT_S))
               : 0;
}

/* A response that sets a cookie is likely made for one client, unless it says otherwise. */
static bool may_guess_lifetime(const struct http_head *response,
                               const struct cache_directives *directives)
{
    return directives_have(directives, DIRECTIVE_PUBLIC) ||
           (is_heuristically_cacheable(response->status) &&
            !has_field(response, SLICE("Set-Cookie")));
}

/* s-maxage forbids stale answers too, but one who writes a directive of RFC 5861 beside it means
 * that directive. */
static void read_stale_rules(const struct cache_directives *directives, struct freshness *freshness)
{
    bool must_validate = directives_have(directives, DIRECTIVE_NO_CACHE) ||
                         directives_have(directives, DIRECTIVE_MUST_REVALIDATE) ||
                         directives_have(directives, DIRECTIVE_PROXY_REVALIDATE);
    freshness->forbids_stale = must_validate || directives_have(directives, DIRECTIVE_S_MAXAGE);
    if (must_validate)
        return;
    freshness->while_revalidate_ns = duration_of(directives, DIRECTIVE_STALE_WHILE_REVALIDATE);
    freshness->if_error_ns = duration_of(directives, DIRECTIVE_STALE_IF_ERROR);
    freshness->states_if_error = directives_have(directives, DIRECTIVE_STALE_IF_ERROR);
}

bool cache_policy_admits(const struct http_head *response, const struct cache_context *context,
                         struct freshness *freshness)
{
    struct cache_directives directives = cache_directives_parse(&response->fields);
    *freshness = (struct freshness){.is_for_authorized =
                                        directives_have(&directives, DIRECTIVE_PUBLIC) ||
                                        directives_have(&directives, DIRECTIVE_S_MAXAGE) ||
                                        directives_have(&directives, DIRECTIVE_MUST_REVALIDATE)};
    if (is_refused(response, &directives) ||
        (context->is_authorized && !freshness->is_for_authorized))
        return false;

    int64_t date_s;
    if (!read_date(response, SLICE("Date"), &date_s))
        date_s = (int64_t)(context->received_wall_ns / SECOND);
    int64_t age_ns = initial_age_ns(response, context, date_s);
    if (!read_lifetime(response, &directives, date_s, &freshness->lifetime_ns)) {
        if (!may_guess_lifetime(response, &directives))
            return false;
        freshness->lifetime_ns = guess_lifetime_ns(response, context, date_s, age_ns);
    }
    if (directives_have(&directives, DIRECTIVE_NO_CACHE))
        freshness->lifetime_ns = 0;
    freshness->born_ns = (int64_t)context->received_ns - age_ns;
    int64_t delay_ns = bounded(clock_between(context->sent_ns, context->received_ns));
    freshness->is_always_validated = freshness->lifetime_ns <= age_ns - delay_ns;
    freshness->stays_always_validated =
        freshness->is_always_validated && context->replaces_always_validated;
    read_stale_rules(&directives, freshness);

    return !freshness->is_always_validated || freshness->while_revalidate_ns > 0 ||
           freshness->if_error_ns > 0 || has_field(response, SLICE("ETag")) ||
           has_field(response, SLICE("Last-Modified"));
}

int64_t freshness_age_ns(const struct freshness *freshness, uint64_t now_ns)
{
    return MAX((int64_t)now_ns - freshness->born_ns, 0);
}

int64_t freshness_left_ns(const struct freshness *freshness, uint64_t now_ns)
{
    return freshness->lifetime_ns - freshness_age_ns(freshness, now_ns);
}

static bool request_refuses(const struct freshness *freshness,
                            const struct cache_directives *request, uint64_t now_ns)
{
    return directives_have(request, DIRECTIVE_NO_CACHE) ||
           (directives_have(request, DIRECTIVE_MAX_AGE) &&
            freshness_age_ns(freshness, now_ns) >= duration_of(request, DIRECTIVE_MAX_AGE)) ||
           (directives_have(request, DIRECTIVE_MIN_FRESH) &&
            freshness_left_ns(freshness, now_ns) < duration_of(request, DIRECTIVE_MIN_FRESH));
}

enum cache_use cache_policy_use(const struct freshness *freshness,
                                const struct cache_directives *request, uint64_t now_ns)
{
    if (request->present && request_refuses(freshness, request, now_ns))
        return USE_IF_VALIDATED;
    int64_t stale_ns = -freshness_left_ns(freshness, now_ns);
    if (stale_ns < 0)
        return USE_AS_IT_IS;
    if (stale_ns < freshness->while_revalidate_ns)
        return USE_AND_REVALIDATE;
    return !freshness->forbids_stale && stale_ns < duration_of(request, DIRECTIVE_MAX_STALE)
               ? USE_AS_IT_IS
               : USE_IF_VALIDATED;
}

bool cache_policy_covers_error(const struct freshness *freshness,
                               const struct cache_directives *request, uint64_t fallback_ns,
                               uint64_t now_ns)
{
    int64_t allowed_ns = freshness->if_error_ns;
    if (!freshness->forbids_stale && !freshness->states_if_error)
        allowed_ns = bounded(fallback_ns);
    if (!freshness->forbids_stale)
        allowed_ns = MAX(allowed_ns, duration_of(request, DIRECTIVE_STALE_IF_ERROR));
    return allowed_ns > 0 && -freshness_left_ns(freshness, now_ns) < allowed_ns;
}
