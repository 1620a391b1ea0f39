/* Text with {{placeholders}}, compiled once. Rendering does not park, and allocates only from the
 * arena that it is given. */
#pragma once

#include "load/template/escape.h"
#include "load/template/random_values.h"
#include "load/template/symbol_table.h"

struct template_piece {
    enum template_piece_kind {
        PIECE_LITERAL,
        PIECE_SYMBOL,
        PIECE_UNIFORM,
        PIECE_ZIPF,
        PIECE_CHOICE,
        PIECE_UUID,
        PIECE_TEXT,
    } kind;
    enum escaping escaping;
    bool starts_path; /* so a value that is a URL stays one */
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
    ARRAY_OF(struct template_piece) pieces;
    bool varies, is_random;
};

/* What the templates of one op share while they are compiled. */
struct template_scope {
    const struct symbol_table *symbols;
    struct arena *arena;
    const struct symbol_use *tables; /* that it reads, some perhaps more than once */
    const struct symbol_use
        *needs;           /* the captures that have no default, without which it is not sent */
    bool *is_needed;      /* by the symbol table's captures: it is among those */
    bool is_json_value;   /* the template is compared with one */
    bool outlives_user;   /* so it can use no captures */
    struct random places; /* gives each random placeholder values of its own */
};

/* For a template or a condition that reads a column. */
void template_scope_use_table(struct template_scope *scope, const struct symbol *column);

/* `escaping` is for the values. The template points into `text`. NULL if it is refused. */
const struct template *template_compile(const char *text, enum escaping escaping,
                                        struct template_scope *scope, struct problem *problem);

/* One with no placeholders, whatever the text holds. */
const struct template *template_of_literal(struct slice text, struct arena *arena);

/* For template_compile.c: as `escape`, for a value in that piece. */
MUST_CHECK int piece_escape(const struct template_piece *piece, struct arena *arena,
                            struct slice *text);

/* `*text` points into `arena` or the workload. Returns 0, -ENODATA if a capture is missing, or what
 * `escape` does. A template that does not vary needs no stanza. */
MUST_CHECK int template_render(const struct template *template, const struct user_state *user,
                               struct arena *arena, struct slice *text);
