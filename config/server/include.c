#include "config/server/include.h"

#include "base/file.h"
#include "base/memory.h"

#include <sys/stat.h>

enum { DEPTH_LIMIT = 16, FILE_LIMIT_MIB = 16, TOTAL_LIMIT_MIB = 64 };

/* The keys that any file may have, and whose values are joined. */
static const struct {
    const char *name;
    enum node_kind kind;
} joined_keys[] = {{"listeners", NODE_LIST},
                   {"upstreams", NODE_MAP},
                   {"routes", NODE_LIST},
                   {"include", NODE_LIST}};

/* A list or a map that is being put together. */
struct collection {
    struct node *node; /* NULL until there is one */
    struct entry **end;
};

struct reader {
    struct arena *tree;
    struct decoder *decoder;
    struct collection root, joined[COUNT_OF(joined_keys)];
    struct name_map files; /* by identity: a `bool` that says whether it is still being read */
    size_t depth, weight, total_size;
};

static void begin(struct reader *reader, struct collection *collection, enum node_kind kind,
                  struct position position)
{
    collection->node = must(arena_allocate(reader->tree, sizeof(struct node)));
    *collection->node = (struct node){.kind = kind, .position = position};
    collection->end = &collection->node->first;
}

static void append(struct reader *reader, struct collection *collection, const struct node *key,
                   const struct node *value)
{
    struct entry *entry = must(arena_allocate(reader->tree, sizeof *entry));
    *entry = (struct entry){key, value, NULL};
    *collection->end = entry;
    collection->end = &entry->next;
    collection->node->count++;
}

static void join(struct reader *reader, size_t index, const struct entry *entry)
{
    struct collection *joined = &reader->joined[index];
    enum node_kind kind = joined_keys[index].kind;
    const struct node *value = entry->value;
    if (!joined->node) {
        begin(reader, joined, kind, value->position);
        append(reader, &reader->root, entry->key, joined->node);
    }
    if (value->kind == kind)
        for (const struct entry *item = value->first; item; item = item->next)
            append(reader, joined, item->key, item->value);
    else if (kind == NODE_LIST)
        append(reader, joined, NULL, value);
    else
        schema_refuse_kind(reader->decoder, entry->key->text, value, "a map from names");
}

static void take_entry(struct reader *reader, const struct entry *entry)
{
    const char *name = entry->key->text;
    for (size_t i = 0; i < COUNT_OF(joined_keys); i++)
        if (strcmp(name, joined_keys[i].name) == 0) {
            join(reader, i, entry);
            return;
        }
    if (slice_starts_with(slice_of(name), SLICE("x-")))
        return;
    if (reader->depth > 0)
        diagnostics_error(reader->decoder->diagnostics, entry->key->position,
                          "an included file cannot have \"%.200s\"; valid here: listeners, "
                          "upstreams, routes, include",
                          name);
    else if (strcmp(name, "defaults") != 0)
        append(reader, &reader->root, entry->key, entry->value);
}

/* Links give one file many paths. */
static const char *identify(struct reader *reader, const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return path;
    TEXT(identity);
    text_format(&identity, "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    return must(arena_string(reader->tree, text_slice(&identity)));
}

static int take_file(struct reader *reader, const struct document_scope *parent, const char *path,
                     struct slice yaml);

static int refuse(struct reader *reader, const struct node *pattern, const char *path,
                  const char *reason)
{
    diagnostics_error(reader->decoder->diagnostics, pattern->position, "cannot include %.400s: %s",
                      path, reason);
    return -EINVAL;
}

static int include_file(struct reader *reader, const struct document_scope *scope,
                        const struct node *pattern, const char *path)
{
    const bool *is_open = name_map_get(&reader->files, identify(reader, path));
    if (is_open && *is_open && !file_pattern_has_wildcard(pattern->text))
        return refuse(reader, pattern, path, "that makes a cycle, since it includes this file");
    if (is_open)
        return 0;
    if (reader->depth == DEPTH_LIMIT)
        return refuse(reader, pattern, path, "includes are nested more than 16 deep");

    TEXT(yaml);
    struct problem why;
    if (file_read(path, FILE_LIMIT_MIB, &yaml, &why) < 0)
        return refuse(reader, pattern, path, why.text);
    reader->total_size += yaml.size;
    if (reader->total_size > (size_t)TOTAL_LIMIT_MIB << 20)
        return refuse(reader, pattern, path, "the included files come to more than 64 MiB");
    reader->depth++;
    int result =
        take_file(reader, scope, must(arena_string(reader->decoder->arena, slice_of(path))),
                  text_slice(&yaml));
    reader->depth--;
    return result;
}

static int include_pattern(struct reader *reader, const struct document_scope *scope,
                           const struct node *pattern)
{
    /* The schema reports these. */
    if (pattern->kind != NODE_SCALAR || !*pattern->text || pattern->variables.count > 0)
        return 0;
    struct diagnostics *diagnostics = reader->decoder->diagnostics;
    FILE_LIST(files);
    if (!file_set_add(&diagnostics->included, pattern->position.source, pattern->text, &files))
        return refuse(reader, pattern, pattern->text, "a folder cannot be read");
    if (files.count == 0)
        diagnostics_warning(diagnostics, pattern->position, "no file matches %.400s",
                            pattern->text);
    for (size_t i = 0; i < files.count; i++)
        TRY(include_file(reader, scope, pattern, files.paths[i]));
    return 0;
}

static int take_document(struct reader *reader, const struct document_scope *scope,
                         const struct node *root)
{
    if (root->kind == NODE_NULL)
        return 0;
    if (root->kind != NODE_MAP) {
        schema_refuse_kind(reader->decoder, "the top level", root, "a map");
        return -EINVAL;
    }
    if (!scope->parent) {
        begin(reader, &reader->root, NODE_MAP, root->position);
        const struct entry *defaults = document_find(root, "defaults");
        if (defaults)
            append(reader, &reader->root, defaults->key, defaults->value);
    }
    for (const struct entry *entry = root->first; entry; entry = entry->next)
        take_entry(reader, entry);

    const struct entry *include = document_find(root, "include");
    if (!include || include->value->kind != NODE_LIST)
        return include ? include_pattern(reader, scope, include->value) : 0;
    for (const struct entry *item = include->value->first; item; item = item->next)
        TRY(include_pattern(reader, scope, item->value));
    return 0;
}

static int take_file(struct reader *reader, const struct document_scope *parent, const char *path,
                     struct slice yaml)
{
    bool *is_open = must(arena_allocate(reader->tree, sizeof *is_open));
    *is_open = true;
    name_map_put(&reader->files, identify(reader, path), is_open);

    struct document_scope scope = {parent, .weight = &reader->weight};
    const struct node *root =
        document_parse_in(&scope, path, yaml, reader->tree, reader->decoder->diagnostics);
    int result = root ? take_document(reader, &scope, root) : -EINVAL;
    name_map_release(&scope.anchors);
    *is_open = false;
    return result;
}

const struct node *include_parse(const char *path, struct slice yaml, struct arena *tree,
                                 struct decoder *decoder)
{
    struct reader reader = {.tree = tree, .decoder = decoder};
    int result = take_file(&reader, NULL, path, yaml);
    name_map_release(&reader.files);
    return result < 0 ? NULL : reader.root.node;
}
