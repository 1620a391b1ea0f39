/* Text with {{placeholders}}, compiled once. Rendering does not park, and allocates only from the
 * arena that it is given. docs/load/templates.md gives the language. */
#pragma once

#include "load/template/escape.h"
#include "load/template/random_values.h"
#include "load/template/symbol_table.h"

/* The most that a constant template, or the result of a function, may hold. */
enum { TEMPLATE_TEXT_LIMIT = 64 << 20 };

/* Literal text, a placeholder, or an operand inside one. */
struct template_piece {
    enum template_piece_kind {
        PIECE_LITERAL,
        PIECE_SYMBOL,
        PIECE_EXPRESSION,
        PIECE_FUNCTION,
        /* The random ones come last. */
        PIECE_UNIFORM,
        PIECE_ZIPF,
        PIECE_CHOICE,
        PIECE_UUID,
        PIECE_TEXT,
    } kind;
    enum escaping escaping;
    bool starts_path; /* so a value that is a URL stays one */
    /* A literal; or, if its data is not NULL, what stands in for a value that is missing. */
    struct value value;
    struct symbol symbol;

    const struct expression *expression;
    const struct template_function *function;
    ARRAY_OF(struct template_piece) operands; /* the slots of the one, or the other's arguments */

    uint64_t salt;
    int64_t least;
    uint64_t span; /* from the least to the most */
    struct zipf zipf;
    ARRAY_OF(struct value) choices;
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
        *needs;      /* the captures that have no default, without which it is not sent */
    bool *is_needed; /* by the symbol table's captures: it is among those */
    const struct symbol_use *bound; /* the names that its own `let` has set so far */
    bool looks_back;      /* it reads a name that the `let` of an earlier op may have set */
    bool is_json_value;   /* the template is compared with one */
    bool outlives_user;   /* so it can use no captures or unique rows */
    struct random places; /* gives each random placeholder values of its own */
};

/* For a template or a condition that reads a column. */
void template_scope_use_table(struct template_scope *scope, const struct symbol *column);

/* For one that reads a capture or a name of `let`. */
enum capture_need { CAPTURE_IS_NEEDED, CAPTURE_IS_OPTIONAL };
void template_scope_use_capture(struct template_scope *scope, const struct symbol *capture,
                                enum capture_need need);

/* `escaping` is for the values. The template points into `text`. NULL if it is refused. Otherwise
 * `problem` is empty, or holds a warning. */
const struct template *template_compile(const char *text, enum escaping escaping,
                                        struct template_scope *scope, struct problem *problem);

/* One with no placeholders, whatever the text holds. */
const struct template *template_of_literal(struct slice text, struct arena *arena);

/* One that renders as the parts do, end to end. */
const struct template *template_join(const struct template *const *parts, size_t count,
                                     struct arena *arena);

/* `*text` points into `arena` or the workload. Returns 0, -ENODATA if a capture is missing, -EDOM
 * if an expression has no value, or what `escape` does. A template that does not vary needs no
 * stanza. */
MUST_CHECK int template_render(const struct template *template, const struct user_state *user,
                               struct arena *arena, struct slice *text);

/* The same, for one of ESCAPE_NOTHING. A lone placeholder keeps its type. The value may also point
 * into the user's captures. */
MUST_CHECK int template_evaluate(const struct template *template, const struct user_state *user,
                                 struct arena *arena, struct value *value);

/* What to tell the user of -EDOM. */
#define TEMPLATE_HAS_NO_VALUE                                                                      \
    "a placeholder has no value: it calculates with what is not a number, divides by 0, or gives " \
    "a result that is too large"
