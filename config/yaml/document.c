#include "config/yaml/document.h"

#include "base/file.h"
#include "base/memory.h"
#include "config/value/environment.h"
#include "config/yaml/input.h"

enum {
    FILE_LIMIT_MIB = 16,
    DEPTH_LIMIT = 64,
    WEIGHT_LIMIT = 2000000,
    BYTES_PER_WEIGHT = 32,
};

/* A list or a map whose end has not come yet. */
struct frame {
    struct node *node;
    struct entry **end;
    const char *anchor;
    const struct node *key; /* one that waits for its value */
    const struct node *merged;
    struct name_map keys;
};

struct builder {
    struct arena *arena;
    struct diagnostics *diagnostics;
    struct position position; /* of the current event */
    struct document_scope *scope;
    struct frame frames[DEPTH_LIMIT];
    size_t depth;
    const struct node *root;
};

static int give_up(struct builder *builder, const char *reason)
{
    diagnostics_error(builder->diagnostics, builder->position, "%s", reason);
    return -EINVAL;
}

static const char *keep(struct builder *builder, const yaml_char_t *string)
{
    return string ? must(arena_string(builder->arena, slice_of((const char *)string))) : NULL;
}

static struct node *new_node(struct builder *builder, enum node_kind kind, const yaml_char_t *tag)
{
    static const char standard[] = "tag:yaml.org,2002:";
    if (tag && strncmp((const char *)tag, standard, strlen(standard)) != 0)
        diagnostics_error(builder->diagnostics, builder->position,
                          "the tag %s means nothing here; if it is text, put the value in quotes",
                          tag);
    struct node *node = must(arena_allocate(builder->arena, sizeof *node));
    *node = (struct node){.kind = kind, .position = builder->position, .weight = 1};
    return node;
}

static int charge(struct builder *builder, size_t weight)
{
    *builder->scope->weight += weight;
    if (*builder->scope->weight > WEIGHT_LIMIT)
        return give_up(builder, "too many values: over 2 million, with aliases expanded");
    return 0;
}

static void append(struct builder *builder, struct frame *frame, const struct node *key,
                   const struct node *value)
{
    struct entry *entry = must(arena_allocate(builder->arena, sizeof *entry));
    *entry = (struct entry){key, value, NULL};
    *frame->end = entry;
    frame->end = &entry->next;
    frame->node->count++;
}

static void add_pair(struct builder *builder, struct frame *frame, const struct node *key,
                     const struct node *value)
{
    if (key->kind != NODE_SCALAR) {
        if (key->kind != NODE_FAULTY)
            diagnostics_error(builder->diagnostics, key->position,
                              "a key must be text; a value that starts with { needs quotes");
        return;
    }
    const struct node *earlier = name_map_put(&frame->keys, key->text, key);
    if (earlier)
        diagnostics_error(builder->diagnostics, key->position,
                          "duplicate key \"%s\": it is also on line %u", key->text,
                          earlier->position.line);
    else if (strcmp(key->text, "<<") == 0)
        frame->merged = value;
    else
        append(builder, frame, key, value);
}

/* Gives a finished node to whatever holds it. */
static void place(struct builder *builder, const struct node *node, const char *anchor)
{
    if (anchor)
        name_map_put(&builder->scope->anchors, anchor, node);
    if (!builder->depth) {
        builder->root = node;
        return;
    }
    struct frame *frame = &builder->frames[builder->depth - 1];
    frame->node->weight += node->weight;
    if (frame->node->kind == NODE_LIST) {
        append(builder, frame, NULL, node);
    } else if (!frame->key) {
        frame->key = node;
    } else {
        add_pair(builder, frame, frame->key, node);
        frame->key = NULL;
    }
}

static bool expects_key(const struct builder *builder)
{
    const struct frame *frame = builder->depth ? &builder->frames[builder->depth - 1] : NULL;
    return frame && frame->node->kind == NODE_MAP && !frame->key;
}

static bool is_null(const yaml_event_t *event)
{
    static const char *const spellings[] = {"", "~", "null", "Null", "NULL"};
    for (size_t i = 0; event->data.scalar.plain_implicit && i < COUNT_OF(spellings); i++)
        if (strcmp((const char *)event->data.scalar.value, spellings[i]) == 0)
            return true;
    return false;
}

/* Text from a web page or a word processor has these, and YAML takes them for letters. */
static int refuse_typography(struct slice unquoted, struct problem *problem)
{
    static const char *const unseen[][2] = {
        {"\u00a0", "a no-break space (U+00A0): type a plain one"},
        {"\u202f", "a no-break space (U+202F): type a plain one"},
        {"\u200b", "a zero-width space (U+200B): remove it"},
        {"\ufeff", "a byte order mark (U+FEFF): remove it"},
    };
    static const char *const quotes[] = {"\u2018", "\u2019", "\u201c", "\u201d", "\u201e"};
    for (size_t i = 0; i < COUNT_OF(unseen); i++)
        if (strstr(unquoted.data, unseen[i][0]))
            return problem_set(problem, -EINVAL, "this holds %s, or use quotes", unseen[i][1]);
    for (size_t i = 0; i < COUNT_OF(quotes); i++)
        if (slice_starts_with(unquoted, slice_of(quotes[i])))
            return problem_set(problem, -EINVAL,
                               "this starts with the curly quote %s: type a straight one, or if it "
                               "is meant, put the value in straight quotes",
                               quotes[i]);
    return 0;
}

static int set_text(struct builder *builder, struct node *node, const yaml_event_t *event,
                    struct problem *problem)
{
    struct slice text = {(const char *)event->data.scalar.value, event->data.scalar.length};
    if (event->data.scalar.plain_implicit)
        TRY(refuse_typography(text, problem));
    if (strlen(text.data) != text.size)
        return problem_set(problem, -EINVAL, "text cannot hold a NUL character");
    node->text = node->written = must(arena_string(builder->arena, text));
    TEXT(expanded);
    if (!expects_key(builder) && strstr(text.data, "${")) {
        TRY(environment_expand(text.data, &expanded, &node->variables, builder->arena, problem));
        text = text_slice(&expanded);
        node->text = must(arena_string(builder->arena, text));
    }
    node->weight += text.size / BYTES_PER_WEIGHT;
    return 0;
}

static int take_scalar(struct builder *builder, const yaml_event_t *event)
{
    enum node_kind kind = !expects_key(builder) && is_null(event) ? NODE_NULL : NODE_SCALAR;
    struct node *node = new_node(builder, kind, event->data.scalar.tag);
    node->is_plain = event->data.scalar.plain_implicit;
    struct problem problem;
    if (set_text(builder, node, event, &problem) < 0) {
        diagnostics_error(builder->diagnostics, node->position, "%s", problem.text);
        node->kind = NODE_FAULTY;
    }
    place(builder, node, keep(builder, event->data.scalar.anchor));
    return charge(builder, node->weight);
}

static const struct node *find_anchor(const struct document_scope *scope, const char *anchor)
{
    const struct node *node = name_map_get(&scope->anchors, anchor);
    return node || !scope->parent ? node : find_anchor(scope->parent, anchor);
}

/* An anchor counts only once its node has ended, so no node can hold itself. */
static int take_alias(struct builder *builder, const char *anchor)
{
    const struct node *node = find_anchor(builder->scope, anchor);
    if (!node) {
        diagnostics_error(builder->diagnostics, builder->position,
                          "*%s needs an anchor &%s on a value that ends before it", anchor, anchor);
        node = new_node(builder, NODE_FAULTY, NULL);
    }
    place(builder, node, NULL);
    return charge(builder, node->weight);
}

static int open_frame(struct builder *builder, enum node_kind kind, const yaml_char_t *anchor,
                      const yaml_char_t *tag)
{
    if (builder->depth == DEPTH_LIMIT)
        return give_up(builder, "lists and maps are nested too deeply: the most is 64 levels");
    struct node *node = new_node(builder, kind, tag);
    builder->frames[builder->depth++] =
        (struct frame){.node = node, .end = &node->first, .anchor = keep(builder, anchor)};
    return charge(builder, node->weight);
}

/* A key that is already there wins. */
static void merge(struct builder *builder, struct frame *frame, const struct node *map)
{
    if (map->kind != NODE_MAP && map->kind != NODE_FAULTY)
        diagnostics_error(builder->diagnostics, map->position, "<< takes a map, or a list of maps");
    if (map->kind != NODE_MAP)
        return;
    for (const struct entry *entry = map->first; entry; entry = entry->next)
        if (!name_map_put(&frame->keys, entry->key->text, entry->key))
            append(builder, frame, entry->key, entry->value);
}

static void close_frame(struct builder *builder)
{
    struct frame *frame = &builder->frames[--builder->depth];
    if (frame->merged && frame->merged->kind == NODE_LIST)
        for (const struct entry *entry = frame->merged->first; entry; entry = entry->next)
            merge(builder, frame, entry->value);
    else if (frame->merged)
        merge(builder, frame, frame->merged);
    name_map_release(&frame->keys);
    place(builder, frame->node, frame->anchor);
}

static bool has_content(const struct builder *builder)
{
    return builder->root && builder->root->kind != NODE_NULL;
}

static int take_event(struct builder *builder, const yaml_event_t *event)
{
    /* An empty document before or after the real one is only a stray "---". */
    if (has_content(builder)) {
        bool blank =
            event->type == YAML_SCALAR_EVENT ? is_null(event) : event->type < YAML_ALIAS_EVENT;
        return blank ? 0 : give_up(builder, "a second document starts here; a file holds only one");
    }
    switch (event->type) {
    case YAML_SCALAR_EVENT:
        return take_scalar(builder, event);
    case YAML_ALIAS_EVENT:
        return take_alias(builder, (const char *)event->data.alias.anchor);
    case YAML_SEQUENCE_START_EVENT:
        return open_frame(builder, NODE_LIST, event->data.sequence_start.anchor,
                          event->data.sequence_start.tag);
    case YAML_MAPPING_START_EVENT:
        return open_frame(builder, NODE_MAP, event->data.mapping_start.anchor,
                          event->data.mapping_start.tag);
    case YAML_SEQUENCE_END_EVENT:
    case YAML_MAPPING_END_EVENT:
        close_frame(builder);
        return 0;
    default:
        return 0;
    }
}

static int take_events(struct builder *builder, struct yaml_input *input)
{
    for (;;) {
        AT_EXIT(yaml_event_delete) yaml_event_t event = {0};
        TRY(yaml_input_next(input, &event, &builder->position, builder->diagnostics));
        if (event.type == YAML_STREAM_END_EVENT)
            break;
        TRY(take_event(builder, &event));
    }
    builder->position.line = builder->position.column = 1;
    if (has_content(builder))
        return 0;
    builder->root = new_node(builder, NODE_NULL, NULL);
    return builder->scope->parent ? 0 : give_up(builder, "the file is empty");
}

const struct node *document_parse_in(struct document_scope *scope, const char *path,
                                     struct slice yaml, struct arena *arena,
                                     struct diagnostics *diagnostics)
{
    AT_EXIT(yaml_input_close) struct yaml_input input;
    yaml_input_open(&input, path, yaml);
    struct builder builder = {.arena = arena, .diagnostics = diagnostics, .scope = scope};
    int result = take_events(&builder, &input);
    while (builder.depth)
        name_map_release(&builder.frames[--builder.depth].keys);
    return result < 0 ? NULL : builder.root;
}

const struct node *document_parse(const char *path, struct slice yaml, struct arena *arena,
                                  struct diagnostics *diagnostics)
{
    struct document_scope scope = {.weight = &(size_t){0}};
    const struct node *root = document_parse_in(&scope, path, yaml, arena, diagnostics);
    name_map_release(&scope.anchors);
    return root;
}

const struct entry *document_find(const struct node *map, const char *key)
{
    for (const struct entry *entry = map->first; entry && entry->key; entry = entry->next)
        if (strcmp(entry->key->text, key) == 0)
            return entry;
    return NULL;
}

bool document_read(const char *path, struct text *into, struct diagnostics *diagnostics)
{
    struct problem why;
    int result = file_read(path, FILE_LIMIT_MIB, into, &why);
    if (result < 0)
        diagnostics_error(diagnostics, (struct position){.source = path}, "%s%s",
                          result == -EFBIG ? "" : "cannot read it: ", why.text);
    return result == 0;
}
