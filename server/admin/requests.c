#include "server/admin/requests.h"

#include "base/strings/json_text.h"
#include "sched/inspect/inspect.h"
#include "server/request/exchange.h"
#include "server/request/request_scope.h"
#include "server/upstream/upstream.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MOST_SHOWN = 1000, LONGEST_STRING = 512 };

/* Streams and tunnels are old by nature. Each state has a limit of its own, so that they cannot
 * crowd out a request that hangs. */
enum state { STATE_WAITING, STATE_RESPONDING, STATE_TUNNEL, STATE_COUNT };

static const char *const state_names[STATE_COUNT] = {"waiting", "responding", "tunnel"};

struct entry {
    uint64_t began_ns;
    enum state state;
    struct text json;
};

struct listing {
    struct inspection inspection;
    size_t limit; /* for each state */
    struct entry *entries;
    size_t count, capacity;
    size_t totals[STATE_COUNT];
    uint64_t too_young_ns[STATE_COUNT]; /* one that began then or later is not among the oldest */
};

static enum state state_of(const struct exchange *exchange)
{
    if (exchange->tunnel || exchange->outcome.tcp == TCP_RELAYING)
        return STATE_TUNNEL;
    return exchange->outcome.status ? STATE_RESPONDING : STATE_WAITING;
}

/* An empty value is null. */
static void add_string(struct text *json, const char *key, struct slice value)
{
    text_format(json, ", \"%s\": ", key);
    if (value.size)
        text_add_json(json, (struct slice){value.data, MIN(value.size, LONGEST_STRING)});
    else
        text_add(json, SLICE("null"));
}

static void add_seconds(struct text *json, const char *key, uint64_t duration_ns)
{
    if (duration_ns == NEVER)
        text_format(json, ", \"%s\": null", key);
    else
        text_format(json, ", \"%s\": %.6f", key, (double)duration_ns / SECOND);
}

static void add_scope(struct text *json, struct scope *scope)
{
    struct scope_view view = inspect_view(scope);
    text_format(json, "{\"name\": \"%s\"", scope->name);
    add_string(json, "waits_for", slice_of(view.waits_for ? view.waits_for : ""));
    add_seconds(json, "waited_s", view.waits_for ? view.waited_ns : NEVER);
    add_seconds(json, "deadline_left_s", view.left_ns);
    text_format(json, ", \"cancelled\": %s, \"children\": [", scope->reason ? "true" : "false");
    const char *separator = "";
    for (struct scope *child = NULL; (child = inspect_next_child(scope, child)); separator = ", ") {
        text_add(json, slice_of(separator));
        add_scope(json, child);
    }
    text_add(json, SLICE("]}"));
}

static struct slice path_of(struct slice target)
{
    struct slice path = slice_split(&target, '?');
    return slice_split(&path, '#');
}

static void describe(struct text *json, struct request_scope *request_scope)
{
    const struct exchange *exchange = request_scope->exchange;
    text_format(json, "{\"id\": %" PRIu64, request_scope->id);
    add_string(json, "route", slice_of(exchange->outcome.route_name ?: ""));
    add_string(json, "method", exchange->original.method);
    add_string(json, "host", exchange->original.authority);
    add_string(json, "path", path_of(exchange->original.target));
    add_string(
        json, "protocol",
        slice_of(exchange->outcome.tcp ? "TCP" : http_version_name(exchange->original.version)));
    add_string(json, "client", exchange->forwarding.client_text);
    add_string(json, "upstream", slice_of(exchange->outcome.upstream_name ?: ""));
    add_string(json, "server", slice_of(exchange->outcome.server_name ?: ""));
    add_string(json, "state", slice_of(state_names[state_of(exchange)]));
    add_seconds(json, "age_s", clock_between(exchange->began_ns, fiber_now()));
    add_seconds(json, "deadline_left_s", inspect_view(&request_scope->scope).left_ns);
    text_format(json, ", \"tunnel\": %s, \"scope\": ",
                state_of(exchange) == STATE_TUNNEL ? "true" : "false");
    add_scope(json, &request_scope->scope);
    text_add(json, SLICE("}"));
}

static int oldest_first(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return (a->began_ns > b->began_ns) - (a->began_ns < b->began_ns);
}

static void keep_oldest(struct listing *listing)
{
    qsort(listing->entries, listing->count, sizeof *listing->entries, oldest_first);
    size_t seen[STATE_COUNT] = {0}, kept = 0;
    for (size_t i = 0; i < listing->count; i++) {
        struct entry entry = listing->entries[i];
        size_t rank = ++seen[entry.state];
        if (rank == listing->limit)
            listing->too_young_ns[entry.state] = entry.began_ns;
        if (rank <= listing->limit)
            listing->entries[kept++] = entry;
        else
            text_release(&entry.json);
    }
    listing->count = kept;
}

static void list_request(struct request_scope *request_scope, void *context)
{
    struct listing *listing = context;
    struct entry entry = {request_scope->exchange->began_ns,
                          .state = state_of(request_scope->exchange)};
    listing->totals[entry.state]++;
    if (entry.began_ns >= listing->too_young_ns[entry.state])
        return;
    describe(&entry.json, request_scope);
    listing->entries[listing->count++] = entry;
    if (listing->count == listing->capacity)
        keep_oldest(listing);
}

static void list_strand(struct inspection *inspection, struct strand *strand)
{
    request_scope_find_all(inspect_root(strand), list_request,
                           CONTAINER_OF(inspection, struct listing, inspection));
}

static void release_listing(struct listing *listing)
{
    for (size_t i = 0; i < listing->count; i++)
        text_release(&listing->entries[i].json);
    free(listing->entries);
    inspect_release(&listing->inspection);
}

/* 0 if the query's `limit` is none that is allowed. */
static size_t read_limit(struct slice target)
{
    uint64_t limit = MOST_SHOWN;
    slice_split(&target, '?');
    while (target.size > 0) {
        struct slice value = slice_split(&target, '&');
        if (slice_equals(slice_split(&value, '='), SLICE("limit")) &&
            !slice_to_number(value, &limit))
            return 0;
    }
    return limit <= MOST_SHOWN ? limit : 0;
}

static void add_totals(struct text *page, const size_t totals[static STATE_COUNT])
{
    size_t total = 0;
    for (enum state state = 0; state < STATE_COUNT; state++)
        total += totals[state];
    text_format(page, "\"total\": %zu, \"states\": {", total);
    for (enum state state = 0; state < STATE_COUNT; state++)
        text_format(page, "%s\"%s\": %zu", state ? ", " : "", state_names[state], totals[state]);
    text_add(page, SLICE("}"));
}

int admin_show_requests(const struct admin_call *call)
{
    size_t limit = read_limit(call->exchange->request.target);
    if (limit == 0)
        return admin_say(call->exchange, 400, SLICE("The limit must be from 1 to 1000.\n"));
    AT_EXIT(release_listing)
    struct listing listing = {.inspection = {.visit = list_strand},
                              .limit = limit,
                              .capacity = (STATE_COUNT + 1) * limit,
                              .too_young_ns = {NEVER, NEVER, NEVER}};
    listing.entries = malloc(listing.capacity * sizeof *listing.entries);
    if (!listing.entries)
        return -ENOMEM;
    TRY(inspect_run(&listing.inspection));
    keep_oldest(&listing);

    TEXT(page);
    text_add(&page, SLICE("{"));
    add_totals(&page, listing.totals);
    text_format(&page, ", \"complete\": %s, \"requests\": [",
                listing.inspection.unanswered ? "false" : "true");
    for (size_t i = 0; i < listing.count; i++) {
        if (listing.entries[i].json.failed)
            return -ENOMEM;
        text_add(&page, slice_of(i ? ",\n  " : "\n  "));
        text_add(&page, text_slice(&listing.entries[i].json));
    }
    text_add(&page, SLICE("\n]}\n"));
    return admin_send_json(call->exchange, &page);
}

struct hunt {
    struct inspection inspection;
    uint64_t id;
    bool found;
};

static void cancel_if_wanted(struct request_scope *request_scope, void *context)
{
    struct hunt *hunt = context;
    if (request_scope->id == hunt->id) {
        hunt->found = true;
        scope_cancel(&request_scope->scope, CANCEL_REQUESTED);
    }
}

static void hunt_in_strand(struct inspection *inspection, struct strand *strand)
{
    request_scope_find_all(inspect_root(strand), cancel_if_wanted,
                           CONTAINER_OF(inspection, struct hunt, inspection));
}

int admin_cancel_request(const struct admin_call *call)
{
    struct hunt hunt = {.inspection = {.visit = hunt_in_strand}};
    int result = slice_to_number(call->name, &hunt.id) ? inspect_run(&hunt.inspection) : 0;
    inspect_release(&hunt.inspection);
    TRY(result);
    if (hunt.found)
        return admin_say(call->exchange, 200, SLICE("cancelled\n"));
    if (hunt.inspection.unanswered)
        return admin_say(call->exchange, 503,
                         SLICE("The request was not found, but a worker did not answer.\n"));
    return admin_say(call->exchange, 404, SLICE("No request in flight has that id.\n"));
}
