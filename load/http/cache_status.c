#include "load/http/cache_status.h"

#include "base/strings/quoted.h"

struct cache_parameters {
    bool hit, collapsed, is_stale;
    struct slice forwarded, forwarded_status;
};

/* Each cache appends its own. */
static struct slice last_member(const struct http_fields *fields)
{
    struct slice name = SLICE("Cache-Status"), last = {0};
    for (uint32_t i = 0; i < fields->count; i++) {
        if (LIKELY(fields->items[i].name.size != name.size) ||
            !slice_equals_ignoring_case(fields->items[i].name, name))
            continue;
        for (struct slice rest = fields->items[i].value; rest.size > 0;) {
            struct slice member = split_unquoted(&rest, ',');
            last = member.size > 0 ? member : last;
        }
    }
    return last;
}

static struct cache_parameters parameters_of(struct slice member)
{
    struct cache_parameters found = {0};
    split_unquoted(&member, ';');
    while (member.size > 0) {
        struct slice value = split_unquoted(&member, ';'), name = split_unquoted(&value, '=');
        bool is_true = !slice_equals(value, SLICE("?0"));
        if (slice_equals_ignoring_case(name, SLICE("hit")))
            found.hit = is_true;
        else if (slice_equals_ignoring_case(name, SLICE("collapsed")))
            found.collapsed = is_true;
        else if (slice_equals_ignoring_case(name, SLICE("ttl")))
            found.is_stale = slice_starts_with(value, SLICE("-"));
        else if (slice_equals_ignoring_case(name, SLICE("fwd")))
            found.forwarded = value;
        else if (slice_equals_ignoring_case(name, SLICE("fwd-status")))
            found.forwarded_status = value;
    }
    return found;
}

static enum cache_outcome outcome_of_forwarded(const struct cache_parameters *found,
                                               unsigned status)
{
    struct slice reason = found->forwarded;
    if (slice_equals_ignoring_case(reason, SLICE("bypass")) ||
        slice_equals_ignoring_case(reason, SLICE("method")))
        return CACHE_OUTCOME_BYPASS;
    if (found->collapsed)
        return CACHE_OUTCOME_COLLAPSED;
    if (!slice_equals_ignoring_case(reason, SLICE("stale")) &&
        !slice_equals_ignoring_case(reason, SLICE("request")))
        return CACHE_OUTCOME_MISS;
    /* Without fwd-status, the next hop's status is the response's own. */
    struct slice upstream = found->forwarded_status;
    if (upstream.size > 0 ? slice_equals(upstream, SLICE("304")) : status == 304)
        return CACHE_OUTCOME_REVALIDATED;
    bool has_failed = upstream.size > 0 ? upstream.data[0] == '5' : found->is_stale;
    return has_failed && status < 500 ? CACHE_OUTCOME_STALE : CACHE_OUTCOME_MISS;
}

bool cache_status_read(const struct http_head *response, enum cache_outcome *outcome)
{
    struct slice member = last_member(&response->fields);
    if (LIKELY(member.size == 0))
        return false;
    struct cache_parameters found = parameters_of(member);
    if (found.hit)
        *outcome = found.is_stale ? CACHE_OUTCOME_STALE : CACHE_OUTCOME_HIT;
    else if (found.forwarded.size > 0)
        *outcome = outcome_of_forwarded(&found, response->status);
    return found.hit || found.forwarded.size > 0;
}
