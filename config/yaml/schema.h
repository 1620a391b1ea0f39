/* Turns a document into structs, as tables describe them. To add a key, add a member and a row:
 * the row gives its decoding, its default, its errors and its line in the reference. */
#pragma once

#include "config/value/value.h"
#include "config/yaml/document.h"
#include "config/yaml/section.h"

enum key_shape {
    KEY_SINGLE,
    KEY_LIST,  /* the member is an ARRAY_OF; a lone item may stand for the list */
    KEY_NAMED, /* the member is an ARRAY_OF sections, written as a map from their names */
};

/* One key of a section. Consecutive rows may share a name: the second then applies when the value
 * is a map, and the last, if only that is a KEY_LIST, when it is a list. */
struct key {
    const char *name; /* "" for a value that can be written only as the shorthand */
    size_t offset;
    enum key_shape shape;
    const struct value_type *type; /* either this... */
    const struct schema *schema;   /* ...or this */
    const char *help;
    const char *fallback; /* the default of a single value, as it would be written; or zeroes */
    size_t most;          /* the limit on items in a list or a map of names; 0 for none */
    bool required;        /* and if it is a list or a map of names, not empty */
    bool inherits;        /* may be given in defaults; only one of the first 64 rows can */
    bool may_be_off; /* `off`, `false` or `none` is as if neither it nor its default were given */
    bool needs_word_off; /* ...but not the other two, which could mean the opposite */
};

/* Rows. After the help may come more members: `.fallback = "10s"`, `.required = true`. */
#define KEY(key_name, settings, member, ...)                                  \
    {                                                                         \
        .name = (key_name), .offset = offsetof(settings, member), __VA_ARGS__ \
    }
#define VALUE_KEY(name, value_type, settings, member, ...) \
    KEY(name, settings, member, .type = (value_type), .help = __VA_ARGS__)
#define SECTION_KEY(name, its_schema, settings, member, ...) \
    KEY(name, settings, member, .schema = (its_schema), .help = __VA_ARGS__)

struct decoder {
    struct arena *arena; /* for the settings, and all that they point to */
    struct diagnostics *diagnostics;
    const struct section *defaults; /* for the sections with the same keys that follow; or NULL */
};

/* Describes a struct that starts with a `struct section section`. */
struct schema {
    size_t size;
    const struct key *keys; /* ends with a row of zeroes */
    bool shorthand;         /* the first key's value may stand in place of the whole map */
    bool is_defaults;       /* takes only the keys that are inherited */
    struct key name;        /* under KEY_NAMED: the name's type, and where it goes */
    /* For rules that span keys; optional. Runs for a section that the user wrote, after those
     * inside it. A key whose value was refused, or whose name was mistyped, is GIVEN and has its
     * default. */
    void (*check)(struct decoder *decoder, void *settings);
};

/* Reports that there are more than `most` of something. */
void schema_refuse_excess(struct decoder *decoder, struct position position, const char *label,
                          size_t most);

/* Reports that `node` is not what is `wanted`, such as "a map". */
void schema_refuse_kind(struct decoder *decoder, const char *label, const struct node *node,
                        const char *wanted);

/* Gives `section` the key in `member` from the decoder's defaults, if they have it. */
void schema_inherit(struct decoder *decoder, struct section *section, const void *member);

/* Fills in the defaults, at every depth. */
void schema_init(const struct schema *schema, struct decoder *decoder, struct position position,
                 void *settings);

/* Decodes `node` into settings that schema_init has filled with defaults. They may be used if no
 * error was added. They point to nothing in the document, except for the file's name in their
 * positions and for values that are trees. */
void schema_decode(struct decoder *decoder, const struct node *node, void *settings);

/* A Markdown table for the top level, and one for each section in it. */
void schema_write_reference(const struct schema *schema, struct text *page);
