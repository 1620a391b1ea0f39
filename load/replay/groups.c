#include "load/replay/groups.h"

#include "base/memory.h"
#include "load/util/printable.h"

#include <ctype.h>

enum {
    MOST_NODES = 8192,
    MOST_SURVEYED_NODES = MOST_NODES / 2,
    MOST_DEPTH = 5,
    MOST_FIRST_SEGMENTS = 50,
    MOST_LATER_SEGMENTS = 20, /* after one prefix */
    LABEL_SIZE = 40,
    EXTENSION_SIZE = 6, /* with the dot */
    NAME_SIZE = (MOST_DEPTH + 2) * (LABEL_SIZE + 1),
};

#define ANY_SEGMENT SLICE("*")

/* Shapes form a tree: a method, and then a node for each segment. Routes are a tree of one level.
 */
struct node {
    struct node *parent, *first_child, *next;
    unsigned child_count; /* with those that were dropped */
    unsigned visits;      /* in the survey */
    bool is_crowded;      /* it had no room for some child */
    unsigned group;       /* GROUP_OF_OTHERS until a path has ended here */
    size_t size;
    char label[LABEL_SIZE];
};

struct groups {
    enum grouping grouping;
    bool is_surveying;
    unsigned count, node_count;
    struct node routes, methods, nodes[MOST_NODES];
    char names[MOST_GROUPS][NAME_SIZE];
};

struct groups *groups_create(enum grouping grouping)
{
    struct groups *groups = must(calloc(1, sizeof *groups));
    groups->grouping = grouping;
    groups->is_surveying = true;
    slice_put(groups->names[groups->count++], SLICE("other"));
    return groups;
}

void groups_destroy(struct groups *groups)
{
    free(groups);
}

unsigned groups_count(const struct groups *groups)
{
    return groups->count;
}

const char *groups_name(const struct groups *groups, unsigned index)
{
    return groups->names[index];
}

static struct slice label_of(const struct node *node)
{
    return (struct slice){node->label, node->size};
}

/* The first bytes settle most comparisons without a call. */
static struct node *find_child(const struct node *parent, struct slice label)
{
    char first = label.size ? *label.data : '\0';
    struct node *child = parent->first_child;
    while (child && !(*child->label == first && slice_equals(label_of(child), label)))
        child = child->next;
    return child;
}

/* NULL if there is no room. */
static struct node *add_child(struct groups *groups, struct node *parent, struct slice label)
{
    if (groups->node_count >= (groups->is_surveying ? MOST_SURVEYED_NODES : MOST_NODES))
        return NULL;
    struct node *child = &groups->nodes[groups->node_count++];
    *child = (struct node){parent, .next = parent->first_child, .size = label.size};
    slice_put(child->label, label);
    parent->child_count++;
    return parent->first_child = child;
}

/* What a walk down the tree may do. */
struct walk {
    struct groups *groups;
    bool may_add;
};

/* NULL if there is no such child, and no room for it. A parent with too many gets a last one, which
 * stands for all the rest. */
static struct node *descend(struct walk walk, struct node *parent, struct slice label,
                            unsigned most_children)
{
    label = slice_first(label, LABEL_SIZE);
    struct node *child = find_child(parent, label);
    if (!child && parent->child_count >= most_children) {
        parent->is_crowded = true;
        child = find_child(parent, label = ANY_SEGMENT);
    }
    if (!child && walk.may_add)
        child = add_child(walk.groups, parent, label);
    if (child)
        child->visits += walk.groups->is_surveying;
    return child;
}

/* A number, a date, a UUID, a hash or a key; but not a word with a digit or two, such as v2. */
static bool is_identifier(struct slice segment)
{
    size_t digits = 0;
    for (size_t i = 0; i < segment.size; i++) {
        if (segment.data[i] == '%')
            i += 2;
        else
            digits += segment.data[i] >= '0' && segment.data[i] <= '9';
    }
    return digits > 2 || (digits > 0 && digits == segment.size);
}

/* With its dot; or empty. */
static struct slice extension_of(struct slice segment)
{
    size_t size = 0;
    while (size < MIN(segment.size, (size_t)EXTENSION_SIZE - 1) &&
           isalnum((unsigned char)segment.data[segment.size - 1 - size]))
        size++;
    const char *end = segment.data + segment.size;
    bool has_one = size > 0 && size + 1 < segment.size && *(end - size - 1) == '.' &&
                   isalpha((unsigned char)*(end - size));
    return has_one ? (struct slice){end - size - 1, size + 1} : (struct slice){0};
}

/* Files are told apart by their type. But at the top they are few, and are often scripts. */
static struct slice shape_of(struct slice segment, bool is_top, bool is_last,
                             char storage[static 1 + EXTENSION_SIZE])
{
    struct slice extension = is_last ? extension_of(segment) : (struct slice){0};
    bool is_id = is_identifier(segment);
    if (extension.size > 0 && (is_id || !is_top)) {
        slice_put(slice_put(storage, ANY_SEGMENT), extension);
        return (struct slice){storage, 1 + extension.size};
    }
    return is_id ? SLICE(":id") : segment.size > LABEL_SIZE ? ANY_SEGMENT : segment;
}

static struct node *find_shape(struct walk walk, const struct log_line *line)
{
    struct slice query = line->target, rest = slice_after(slice_split(&query, '?'), 1);
    struct node *node = descend(walk, &walk.groups->methods, line->method, MOST_GROUPS);
    for (unsigned depth = 0; node && (depth == 0 || rest.size > 0); depth++) {
        if (depth == MOST_DEPTH)
            return descend(walk, node, SLICE("**"), 1);
        char storage[1 + EXTENSION_SIZE];
        struct slice segment = slice_split(&rest, '/');
        node = descend(walk, node, shape_of(segment, depth == 0, rest.size == 0, storage),
                       depth == 0 ? MOST_FIRST_SEGMENTS : MOST_LATER_SEGMENTS);
    }
    return node;
}

/* It recurses as deep as the tree is. */
static void add_name(struct text *name, const struct groups *groups, const struct node *node)
{
    if (node->parent == &groups->routes) {
        text_add_printable(name, label_of(node));
    } else if (node->parent != &groups->methods) {
        add_name(name, groups, node->parent);
        text_format(name, "/%.*s", SLICE_FORMAT(label_of(node)));
    } else if (!slice_equals(label_of(node), SLICE("GET"))) {
        text_format(name, "%.*s ", SLICE_FORMAT(label_of(node)));
    }
}

/* A route may have the name of a shape, or be called "other". They then share a group. */
static unsigned group_for(struct groups *groups, const struct node *node)
{
    TEXT(name);
    add_name(&name, groups, node);
    for (unsigned i = 0; i < groups->count; i++)
        if (strcmp(groups->names[i], must(name.data)) == 0)
            return i;
    slice_put(groups->names[groups->count], slice_first(text_slice(&name), NAME_SIZE - 1));
    return groups->count++;
}

/* Scanners try thousands of paths that do not exist, and must not use up the groups. */
unsigned groups_place(struct groups *groups, const struct log_line *line)
{
    bool by_route = groups->grouping == GROUP_BY_ROUTE && line->route.size > 0;
    struct walk walk = {groups, groups->count < MOST_GROUPS && (by_route || line->status != 404)};
    struct node *node = by_route ? descend(walk, &groups->routes, line->route, MOST_GROUPS)
                                 : find_shape(walk, line);
    if (groups->is_surveying && !by_route)
        return GROUP_UNDECIDED;
    if (node && node->group == GROUP_OF_OTHERS && walk.may_add)
        node->group = group_for(groups, node);
    return node ? node->group : GROUP_OF_OTHERS;
}

/* Where segments are too many to keep, as the names of articles are, those that came first are no
 * more worth a group than the rest, unless they are common. */
void groups_end_survey(struct groups *groups)
{
    groups->is_surveying = false;
    for (struct node *node = groups->nodes; node < groups->nodes + groups->node_count; node++) {
        for (struct node **link = &node->first_child; node->is_crowded && *link;) {
            if ((*link)->visits < 2 + node->visits / 1000)
                *link = (*link)->next;
            else
                link = &(*link)->next;
        }
    }
}
