/* Text with {{placeholders}}, compiled once. Rendering does not park, and allocates only from the
 * arena that it is given. */
#pragma once

#include "load/escape.h"
#include "load/generator.h"
#include "load/vocabulary.h"

struct piece {
    enum piece_kind {
        PIECE_LITERAL,
        PIECE_SYMBOL,
        PIECE_UNIFORM,
        PIECE_ZIPF,
        PIECE_CHOICE,
        PIECE_UUID,
        PIECE_TEXT,
    } kind;
    enum escaping escaping;
    struct slice
        text; /* a literal, or what stands in for a missing symbol if its data is not NULL */
    struct symbol symbol;
    uint64_t salt;
    int64_t least;
    uint64_t span; /* from the least to the most */
    struct zipf zipf;
    ARRAY_OF(struct slice) choices;
};

struct template
{
    ARRAY_OF(struct piece) pieces;
    bool varies, is_random;
};

/* What the templates of one op share while they are compiled. */
struct template_scope {
    const struct vocabulary *vocabulary;
    struct arena *arena;
    bool *needs;          /* by the vocabulary's captures; set for each one used with no default */
    bool outlives_stanza; /* so it can use no captures */
    struct random places; /* gives each random placeholder values of its own */
};

/* `escaping` is for the values. The template points into `text`. NULL if it is refused. */
const struct template *template_compile(const char *text, enum escaping escaping,
                                        struct template_scope *scope, struct problem *problem);

/* `*text` points into `arena` or the workload. Returns 0, -ENODATA if a capture is missing, or what
 * `escape` does. A template that does not vary needs no stanza. */
MUST_CHECK int template_render(const struct template *template, const struct stanza *stanza,
                               struct arena *arena, struct slice *text);
