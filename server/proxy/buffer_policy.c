#include "server/proxy/buffer_policy.h"

#include "base/memory.h"
#include "server/proxy/spool.h"

#include <unistd.h>

#define ACCEL_BUFFERING SLICE("X-Accel-Buffering")

/* It outlives a reload that leaves its route unchanged. */
struct buffer_state {
    const struct server_config *server; /* that the route was first built from */
    struct buffer_metrics *metrics;     /* as many as the policies, once started */
    size_t count;
};

static size_t count_upstreams(const struct route_config *route)
{
    return MAX(route->split.count, 1);
}

static const struct upstream_config *upstream_at(const struct server_config *server,
                                                 const struct route_config *route, size_t index)
{
    return &server->upstreams
                .items[route->split.count > 0 ? route->split.items[index].upstream_index
                                              : route->upstream_index];
}

static void open_metrics(struct buffer_metrics *metrics, const char *upstream)
{
    static const char *const directions[] = {"request", "response"};
    static const char *const places[] = {"memory", "file", "partly"};
    for (size_t place = 0; place < BUFFER_PLACE_COUNT; place++)
        for (size_t direction = 0; direction < BUFFER_DIRECTION_COUNT; direction++)
            metrics->bodies[direction][place] =
                METRIC_OPEN(METRIC_BUFFERED_BODIES, upstream, directions[direction], places[place]);
    for (size_t place = 0; place < COUNT_OF(metrics->bytes); place++)
        metrics->bytes[place] = METRIC_OPEN(METRIC_BUFFERED_BYTES, places[place]);
}

static void close_metrics(struct buffer_metrics *metrics)
{
    for (size_t place = 0; place < BUFFER_PLACE_COUNT; place++)
        for (size_t direction = 0; direction < BUFFER_DIRECTION_COUNT; direction++)
            metric_close(metrics->bodies[direction][place]);
    for (size_t place = 0; place < COUNT_OF(metrics->bytes); place++)
        metric_close(metrics->bytes[place]);
}

static void start(void *contents, const struct route_config *route)
{
    struct buffer_state *state = contents;
    state->count = count_upstreams(route);
    state->metrics = must(calloc(state->count, sizeof *state->metrics));
    for (size_t i = 0; i < state->count; i++)
        open_metrics(&state->metrics[i], upstream_at(state->server, route, i)->name);
}

static void stop(void *contents)
{
    struct buffer_state *state = contents;
    for (size_t i = 0; i < state->count; i++)
        close_metrics(&state->metrics[i]);
    free(state->metrics);
}

/* Only a mistake in the file is an error: `weft check` may run as a user who cannot write there. */
static void check_directory(struct route_builder *builder)
{
    struct buffer_storage_config *storage = &builder->server->buffers;
    if (storage->is_checked || storage->disk == 0)
        return;
    storage->is_checked = true;
    const char *directory = buffer_storage_directory(storage);
    int fd = spool_open_file(directory);
    if (fd >= 0) {
        close(fd);
        return;
    }
    bool is_mistake = storage->directory && (fd == -ENOENT || fd == -ENOTDIR || fd == -EOPNOTSUPP);
    (is_mistake ? diagnostics_error : diagnostics_warning)(
        builder->diagnostics, POSITION_OF(storage, directory),
        "cannot make files for buffered bodies in %s: %s; set buffers.directory", directory,
        error_text(fd));
}

static bool needs_length(const struct upstream_config *upstream)
{
    return upstream->protocol == UPSTREAM_FASTCGI;
}

static bool ever_buffers(const struct route_builder *builder)
{
    for (size_t i = 0; i < count_upstreams(builder->config); i++) {
        const struct upstream_config *upstream = upstream_at(builder->server, builder->config, i);
        if (upstream_buffers(upstream) || needs_length(upstream))
            return true;
    }
    return false;
}

const struct buffer_policy *buffer_policies_build(struct route_builder *builder)
{
    static const struct route_state_type state_type = {sizeof(struct buffer_state), start, stop};
    if (!ever_buffers(builder))
        return NULL;
    check_directory(builder);
    struct buffer_state *state = route_builder_state(builder, &state_type);
    if (!state->server)
        state->server = builder->server;

    size_t count = count_upstreams(builder->config);
    struct buffer_policy *policies = must(arena_array(builder->arena, count, sizeof *policies));
    for (size_t i = 0; i < count; i++) {
        const struct upstream_config *upstream = upstream_at(builder->server, builder->config, i);
        bool buffers = upstream_buffers(upstream);
        policies[i] = (struct buffer_policy){
            .upstream = upstream,
            .limits = {[BUFFER_REQUEST] = buffers ? upstream->buffer.request : 0,
                       [BUFFER_RESPONSE] = buffers ? upstream->buffer.response : 0},
            .storage = &builder->server->buffers,
            .directory = buffer_storage_directory(&builder->server->buffers),
            .state = state,
            .index = i,
        };
    }
    return policies;
}

const struct buffer_metrics *buffer_policy_metrics(const struct buffer_policy *policy)
{
    return &policy->state->metrics[policy->index];
}

uint64_t buffer_policy_request_limit(const struct buffer_policy *policy,
                                     const struct http_head *request)
{
    /* A Content-Type alone must not let a slow client through to a server that has no gRPC. */
    if (!request->has_body ||
        (policy->upstream->protocol == UPSTREAM_H2 && http_is_grpc(&request->fields)))
        return 0;
    uint64_t limit = policy->limits[BUFFER_REQUEST];
    return limit == 0 && !request->has_length && needs_length(policy->upstream)
               ? BUFFER_DEFAULT_LIMIT
               : limit;
}

bool buffer_policy_takes_response(const struct buffer_policy *policy, struct http_head *response)
{
    if (policy->limits[BUFFER_RESPONSE] == 0)
        return false;
    struct slice wish = http_fields_find(&response->fields, ACCEL_BUFFERING);
    if (wish.data)
        http_fields_remove_named(&response->fields, ACCEL_BUFFERING);
    return response->has_body && !response->upgrades && !http_is_stream(&response->fields) &&
           !slice_equals_ignoring_case(wish, SLICE("no"));
}
