#include "server/routing/route_index.h"

#include "base/hash/fnv.h"
#include "base/memory.h"

enum reach { HERE, BELOW, REACH_COUNT };

struct index_node {
    const struct index_node *parent;
    struct slice label;
    struct index_node *next_in_bucket;
    struct index_node *paths[REACH_COUNT]; /* of a host's node */
    struct candidate *routes[REACH_COUNT]; /* of a path's node */
};

struct builder {
    struct route_index *index;
    struct arena *arena;
    size_t route;
};

struct search {
    const struct route_index *index;
    struct slice path;
    void (*visit)(const struct candidate *first, void *argument);
    void *argument;
};

/* Only the configuration fills the buckets, so a client cannot crowd one. */
static struct index_node **bucket_of(const struct route_index *index,
                                     const struct index_node *parent, struct slice label)
{
    uint64_t hash = fnv_add((uintptr_t)parent * UINT64_C(0x9e3779b97f4a7c15), label);
    return &index->buckets[(hash ^ hash >> 32) & index->bucket_mask];
}

static struct index_node *find_child(const struct route_index *index,
                                     const struct index_node *parent, struct slice label)
{
    struct index_node *node = *bucket_of(index, parent, label);
    while (node && !(node->parent == parent && slice_equals(node->label, label)))
        node = node->next_in_bucket;
    return node;
}

/* Both leave the separator in `rest`, so that it is empty only when nothing follows. */
static struct slice take_segment(struct slice *rest)
{
    struct slice after = slice_after(*rest, 1), segment = slice_split(&after, '/');
    *rest = slice_after(*rest, 1 + segment.size);
    return segment;
}

static struct slice take_label(struct slice *rest)
{
    size_t start = rest->size - 1;
    while (start > 0 && rest->data[start - 1] != '.')
        start--;
    struct slice label = slice_after(*rest, start);
    rest->size = start;
    return label;
}

static struct index_node *ensure(struct builder *builder, struct index_node **node)
{
    if (!*node)
        *node = must(arena_array(builder->arena, 1, sizeof **node));
    return *node;
}

static struct index_node *ensure_child(struct builder *builder, const struct index_node *parent,
                                       struct slice label)
{
    struct index_node *node = find_child(builder->index, parent, label);
    if (node)
        return node;
    struct index_node **bucket = bucket_of(builder->index, parent, label);
    *ensure(builder, &node) = (struct index_node){parent, label, .next_in_bucket = *bucket};
    *bucket = node;
    return node;
}

static void enlist(struct builder *builder, struct candidate **list)
{
    struct candidate *candidate = must(arena_allocate(builder->arena, sizeof *candidate));
    *candidate = (struct candidate){builder->route, *list};
    *list = candidate;
}

static void add_path(struct builder *builder, struct index_node **root, const char *path,
                     bool is_prefix)
{
    struct slice rest = slice_of(path);
    bool only_below = is_prefix && rest.size > 0 && rest.data[rest.size - 1] == '/';
    rest.size -= only_below;
    struct index_node *node = ensure(builder, root);
    while (rest.size)
        node = ensure_child(builder, node, take_segment(&rest));
    if (!only_below)
        enlist(builder, &node->routes[HERE]);
    if (is_prefix)
        enlist(builder, &node->routes[BELOW]);
}

static void add_paths(struct builder *builder, struct index_node **root,
                      const struct match_config *match)
{
    for (size_t i = 0; i < match->paths.count; i++)
        add_path(builder, root, match->paths.items[i], false);
    for (size_t i = 0; i < match->prefixes.count; i++)
        add_path(builder, root, match->prefixes.items[i], true);
    if (match->paths.count + match->prefixes.count == 0)
        add_path(builder, root, "", true);
}

static struct index_node **add_host(struct builder *builder, struct slice host)
{
    if (slice_equals(host, SLICE("*")))
        return &builder->index->any_host;
    bool is_wildcard = host.data[0] == '*';
    struct index_node *node = ensure(builder, &builder->index->hosts);
    for (struct slice rest = slice_after(host, is_wildcard ? strlen("*.") : 0); rest.size;)
        node = ensure_child(builder, node, take_label(&rest));
    return &node->paths[is_wildcard ? BELOW : HERE];
}

void route_index_init(struct route_index *index, const struct server_config *config,
                      struct arena *arena)
{
    size_t entries = 0, size = 16;
    for (size_t i = 0; i < config->routes.count; i++) {
        const struct match_config *match = &config->routes.items[i].match;
        entries += (1 + match->hosts.count) * MAX(match->paths.count + match->prefixes.count, 1);
    }
    while (size < 4 * entries)
        size *= 2;
    *index = (struct route_index){must(arena_array(arena, size, sizeof(void *))),
                                  .bucket_mask = size - 1};

    /* From the last, because each goes to the front of its lists. */
    for (struct builder builder = {index, arena, config->routes.count}; builder.route--;) {
        const struct match_config *match = &config->routes.items[builder.route].match;
        if (match->hosts.count == 0)
            add_paths(&builder, &index->any_host, match);
        for (size_t i = 0; i < match->hosts.count; i++)
            add_paths(&builder, add_host(&builder, slice_of(match->hosts.items[i])), match);
    }
}

static void search_paths(const struct search *search, const struct index_node *node)
{
    for (struct slice rest = search->path; node;) {
        const struct candidate *first = node->routes[rest.size ? BELOW : HERE];
        if (first)
            search->visit(first, search->argument);
        node = rest.size ? find_child(search->index, node, take_segment(&rest)) : NULL;
    }
}

static const struct index_node *find_label(const struct route_index *index,
                                           const struct index_node *parent, struct slice label)
{
    char lower[HOST_SIZE];
    if (label.size > sizeof lower)
        return NULL;
    for (size_t i = 0; i < label.size; i++)
        lower[i] = ascii_lower(label.data[i]);
    return find_child(index, parent, (struct slice){lower, label.size});
}

void route_index_search(const struct route_index *index, struct slice host, struct slice path,
                        void (*visit)(const struct candidate *first, void *argument),
                        void *argument)
{
    struct search search = {index, path, visit, argument};
    for (const struct index_node *node = index->hosts; node;) {
        search_paths(&search, node->paths[host.size ? BELOW : HERE]);
        node = host.size ? find_label(index, node, take_label(&host)) : NULL;
    }
    search_paths(&search, index->any_host);
}
