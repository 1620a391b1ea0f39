#include "server/request/route_builder.h"

#include "base/memory.h"

struct route_state {
    const struct route_state_type *type;
    atomic_uint holders;
    bool has_started;
    struct server_config *source; /* its share of what `config` points into */
    const struct route_config *config;
    CACHE_ALIGNED char contents[];
};

struct route_state_use {
    struct route_state *state;
    struct route_state_use *next;
};

void *route_builder_copy(struct route_builder *builder, const void *from, size_t size)
{
    return memcpy(must(arena_allocate(builder->arena, size)), from, size);
}

void *route_builder_shared(struct route_builder *builder, const void *settings, size_t size)
{
    char digits[DECIMAL_SIZE];
    const char *name =
        must(arena_string(builder->arena, slice_from_number(digits, (uintptr_t)settings)));
    void *place = (void *)name_map_get(builder->shared, name);
    if (!place)
        name_map_put(builder->shared, name, place = must(arena_array(builder->arena, 1, size)));
    return place;
}

void *route_builder_file(struct route_builder *builder, const struct route_file_type *type,
                         const char *path, struct position position)
{
    return route_files_load(builder->files, builder->running_files, type, path, position,
                            builder->diagnostics);
}

static struct route_state *find_state(const struct route *route,
                                      const struct route_state_type *type)
{
    for (const struct route_state_use *use = route ? route->states : NULL; use; use = use->next)
        if (use->state->type == type)
            return use->state;
    return NULL;
}

static struct route_state *create_state(struct route_builder *builder,
                                        const struct route_state_type *type)
{
    struct route_state *state = must(memory_exclusive(sizeof *state + type->size));
    state->type = type;
    state->source = server_config_share(builder->server);
    state->config = builder->config;
    return state;
}

static void *hold_state(struct route_builder *builder, struct route_state *state)
{
    state->holders++;
    builder->route->states =
        ROUTE_NEW(builder, struct route_state_use, state, builder->route->states);
    return state->contents;
}

void *route_builder_state(struct route_builder *builder, const struct route_state_type *type)
{
    return hold_state(builder, find_state(builder->previous, type) ?: create_state(builder, type));
}

static void close_metric(void *state)
{
    metric_close(*(struct metric **)state);
}

/* It is never the previous route's, as a route with the same settings may have another name. */
struct metric *route_builder_metric(struct route_builder *builder, enum metric_family family,
                                    const char *const *values)
{
    static const struct route_state_type type = {sizeof(struct metric *), .stop = close_metric};
    struct route_state *state = create_state(builder, &type);
    state->has_started = true;
    struct metric **metric = hold_state(builder, state);
    return *metric = metric_open(family, values);
}

void route_start_states(struct route *route)
{
    for (const struct route_state_use *use = route->states; use; use = use->next) {
        struct route_state *state = use->state;
        if (!state->has_started)
            state->type->start(state->contents, state->config);
        state->has_started = true;
    }
}

void route_release_states(struct route *route)
{
    for (; route->states; route->states = route->states->next) {
        struct route_state *state = route->states->state;
        if (--state->holders > 0)
            continue;
        if (state->has_started)
            state->type->stop(state->contents);
        server_config_free(state->source);
        free(state);
    }
}
