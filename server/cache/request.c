#include "server/cache/request.h"

#include "base/strings/span.h"
#include "base/text.h"
#include "http/cache/vary.h"

enum { STATUS_SIZE = 128 };

static char *put_number(char *into, uint64_t number)
{
    char digits[DECIMAL_SIZE];
    return slice_put(into, slice_from_number(digits, number));
}

/* Rounded down, so that it is negative for any stale response. */
static char *put_ttl(char *into, const struct freshness *freshness)
{
    int64_t left_ns = freshness_left_ns(freshness, fiber_now());
    return left_ns > 0
               ? put_number(slice_put(into, SLICE("; ttl=")), (uint64_t)left_ns / SECOND)
               : put_number(slice_put(into, SLICE("; ttl=-")), (uint64_t)-left_ns / SECOND + 1);
}

static char *put_forwarding(char *into, const struct cache_request *request,
                            struct cache_report report)
{
    into = slice_put(slice_put(into, SLICE("; fwd=")), slice_of(request->reason));
    if (report.upstream_status)
        into = put_number(slice_put(into, SLICE("; fwd-status=")), report.upstream_status);
    if (report.is_stored)
        into = slice_put(into, SLICE("; stored"));
    if (report.outcome == CACHE_OUTCOME_COLLAPSED)
        into = slice_put(into, SLICE("; collapsed"));
    if (report.outcome == CACHE_OUTCOME_STALE)
        into = slice_put(into, SLICE("; detail=stale-if-error"));
    return into;
}

int cache_request_report(struct cache_request *request, struct cache_report report,
                         struct http_fields *fields)
{
    struct exchange *exchange = request->exchange;
    if (!request->is_counted)
        metric_count(request->route->outcomes, report.outcome);
    request->is_counted = true;
    char *start = arena_allocate(exchange->arena, STATUS_SIZE);
    if (!start)
        return -ENOMEM;
    char *end = slice_put(start, SLICE("weft"));
    if (report.is_hit)
        end = slice_put(end, SLICE("; hit"));
    else if (request->reason)
        end = put_forwarding(end, request, report);
    if (report.freshness)
        end = put_ttl(end, report.freshness);
    *end = '\0';
    exchange->outcome.cache_status = start;
    return http_fields_append(
        fields, exchange->arena,
        (struct http_field){SLICE("Cache-Status"), .value = {start, (size_t)(end - start)}});
}

/* Surrogate-Key separates tags with spaces, and Cache-Tag with commas. */
static int read_tags(const struct http_fields *fields, struct arena *arena, struct slice *tags)
{
    TEXT(all);
    for (uint32_t i = 0; i < fields->count; i++) {
        const struct http_field *field = &fields->items[i];
        if (!slice_equals_ignoring_case(field->name, SLICE("Surrogate-Key")) &&
            !slice_equals_ignoring_case(field->name, SLICE("Cache-Tag")))
            continue;
        for (struct slice rest = field->value; rest.size > 0;) {
            struct slice tag = slice_first(rest, span_until(rest, ", \t"));
            rest = slice_after(rest, tag.size + 1);
            if (tag.size > 0)
                text_format(&all, "%s%.*s", all.size > 0 ? " " : "", SLICE_FORMAT(tag));
        }
    }
    *tags = all.size > 0 ? ARENA_JOIN(arena, text_slice(&all)) : SLICE("");
    return tags->data && !all.failed ? 0 : -ENOMEM;
}

int cache_entry_make(const struct http_head *response, const struct http_fields *asked,
                     struct cache_context context, struct arena *arena, struct cache_entry *entry)
{
    context.received_ns = fiber_now();
    context.received_wall_ns = clock_read(CLOCK_REALTIME);
    struct freshness freshness;
    if (!cache_policy_admits(response, &context, &freshness))
        return -ENOTSUP;
    TRY(vary_names(&response->fields, arena, &entry->vary));
    entry->variant = vary_variant(entry->vary, asked, arena);
    if (!entry->variant.data)
        return -ENOMEM;
    TRY(read_tags(&response->fields, arena, &entry->tags));
    return stored_head_pack(response, &freshness, arena, &entry->head);
}
