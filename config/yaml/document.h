/* A YAML file as a tree in which every node knows its position.
 *
 * Aliases and merge keys are resolved, keys are unique text, and values have had the environment
 * filled in. Size, depth and what aliases add are capped, so a walk of the tree is bounded. */
#pragma once

#include "config/value/diagnostics.h"
#include "config/value/name_map.h"
#include "config/value/value.h"

enum node_kind {
    NODE_NULL,
    NODE_SCALAR,
    NODE_LIST,
    NODE_MAP,
    NODE_FAULTY, /* its error has been reported; say no more about it */
};

struct entry {
    const struct node *key; /* a scalar; NULL in a list */
    const struct node *value;
    struct entry *next;
};

struct node {
    enum node_kind kind;
    struct position position;
    const char *text;                  /* of a scalar */
    const char *written;               /* the same, before the environment was filled in */
    struct variable_offsets variables; /* in `text` */
    struct entry *first; /* of a list or a map, in the file's order; merged ones come last */
    size_t count;
    bool is_plain; /* a scalar with no quotes or tag, which YAML may take for a number or a bool */
    size_t weight; /* the nodes that a walk would visit; long text counts for more */
};

/* Adds the file's bytes to `into`. Pipes work too. Returns false after adding an error. */
MUST_CHECK bool document_read(const char *path, struct text *into, struct diagnostics *diagnostics);

/* Returns the root, in `arena`, or NULL if there is no tree to be had. It may add errors and
 * still return one. The positions point to `path`. */
const struct node *document_parse(const char *path, struct slice yaml, struct arena *arena,
                                  struct diagnostics *diagnostics);

/* What a file shares with the files that it includes. */
struct document_scope {
    const struct document_scope *parent; /* NULL for the main file */
    struct name_map anchors;             /* the file's own; the caller releases them */
    size_t *weight;                      /* of all the files so far */
};

/* As document_parse. The file may use the anchors of its parents; if it has a parent, it may be
 * empty, which gives a NODE_NULL. */
const struct node *document_parse_in(struct document_scope *scope, const char *path,
                                     struct slice yaml, struct arena *arena,
                                     struct diagnostics *diagnostics);

/* The entry of a map with that key, or NULL. */
const struct entry *document_find(const struct node *map, const char *key);
