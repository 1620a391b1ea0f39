/* The names that templates and conditions may use: params, columns of data, captures, and built-in
 * names such as `cycle`. */
#pragma once

#include "config/load/op.h"
#include "config/load/table.h"
#include "load/template/user_state.h"
#include "load/template/value.h"

struct op_param {
    const char *name, *text;
};

struct op_table {
    const char *name;
    const struct data_table *table; /* NULL if it could not be read, which has been told */
    enum row_holder per;
    enum row_order order;
    struct row_supply *supply; /* the symbol table makes it; see rows.h */
};

/* Where the names come from. The arrays need last only for the call; what they point to must
 * outlive the workload. */
struct symbol_sources {
    ARRAY_OF(const struct op_config) ops; /* for their captures, `let` and measures */
    ARRAY_OF(const struct op_param) params;
    ARRAY_OF(const struct op_table) tables;
    ARRAY_OF(const struct slice) secrets; /* values that must not be shown, whatever their names */
};

struct symbol_table {
    ARRAY_OF(struct definition) definitions; /* of params, columns and captures, sorted by name */
    ARRAY_OF(struct op_table) tables;
    ARRAY_OF(const char *) captures; /* with the names of `let`, which are kept in the same way */
    ARRAY_OF(const char *) measures; /* of all ops; a name may be there twice */
    ARRAY_OF(struct symbol) secrets; /* whose values must not be shown */
};

/* What a name stands for. */
struct symbol {
    enum symbol_kind {
        SYMBOL_CONSTANT,
        SYMBOL_CYCLE,
        SYMBOL_STANZA,
        SYMBOL_REPEAT,
        SYMBOL_STATUS,
        SYMBOL_COLUMN,
        SYMBOL_CAPTURE,
    } kind;
    size_t index; /* of a column or a capture */
    const struct data_table *table;
    size_t table_index;
    struct slice text; /* of a constant */
    bool is_from_let;  /* some op sets this capture with `let` */
    bool is_quoted;    /* so a constant is a string, whatever it looks like */
};

/* In `arena`. Adds an error for each name that is taken or could not be written. */
const struct symbol_table *symbol_table_create(const struct symbol_sources *sources,
                                               struct arena *arena,
                                               struct diagnostics *diagnostics);

/* A column's name may be in another case of ASCII letters, if only one column fits. */
bool symbol_table_has(const struct symbol_table *symbols, const char *name, struct symbol *symbol);

/* The same, but an unknown name is -EINVAL, with the nearest one in `problem`. */
MUST_CHECK int symbol_table_find(const struct symbol_table *symbols, const char *name,
                                 struct symbol *symbol, struct problem *problem);

static inline bool symbol_is_number(const struct symbol *symbol)
{
    return symbol->kind >= SYMBOL_CYCLE && symbol->kind <= SYMBOL_STATUS;
}

uint64_t symbol_number(const struct symbol *symbol, const struct user_state *user);

/* Of any other. A null is missing. It lasts until the next response. */
struct value symbol_value(const struct symbol *symbol, const struct user_state *user);

static inline struct slice symbol_text(const struct symbol *symbol, const struct user_state *user)
{
    return symbol_value(symbol, user).text;
}
