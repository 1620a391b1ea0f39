#include "load/template/symbol_table.h"

#include "base/memory.h"
#include "config/value/name_map.h"
#include "config/value/suggest.h"
#include "load/data/table.h"
#include "load/template/rows.h"
#include "load/util/redact.h"

#include <ctype.h>
#include <strings.h>

static const char *const built_in[] = {[SYMBOL_CYCLE] = "cycle",
                                       [SYMBOL_STANZA] = "stanza",
                                       [SYMBOL_REPEAT] = "repeat",
                                       [SYMBOL_STATUS] = "status"};

struct definition {
    const char *name;
    struct symbol symbol;
};

static const char *name_of(const void *definition)
{
    return ((const struct definition *)definition)->name;
}

/* Case counts only up to the dot, so a table's columns that differ in nothing else are equal. */
static int compare_loosely(const void *left, const void *right)
{
    const char *a = name_of(left), *b = name_of(right);
    size_t size = strcspn(a, ".");
    return strncmp(a, b, size + 1) ?: strcasecmp(a + size, b + size);
}

static int compare_names(const void *a, const void *b)
{
    return compare_loosely(a, b) ?: strcmp(name_of(a), name_of(b));
}

static const struct definition *look_up(const struct symbol_table *symbols, const char *name,
                                        int compare(const void *, const void *))
{
    return bsearch(&(struct definition){.name = name}, symbols->definitions.items,
                   symbols->definitions.count, sizeof(struct definition), compare);
}

/* Another whose name differs only in case, or NULL. */
static const struct definition *case_variant_of(const struct symbol_table *symbols,
                                                const struct definition *found)
{
    const struct definition *first = symbols->definitions.items;
    if (found > first && compare_loosely(found - 1, found) == 0)
        return found - 1;
    bool is_last = found + 1 == first + symbols->definitions.count;
    return !is_last && compare_loosely(found + 1, found) == 0 ? found + 1 : NULL;
}

static const struct definition *find_definition(const struct symbol_table *symbols,
                                                const char *name)
{
    const struct definition *found = look_up(symbols, name, compare_names);
    if (found)
        return found;
    found = look_up(symbols, name, compare_loosely);
    return found && found->symbol.kind == SYMBOL_COLUMN && !case_variant_of(symbols, found) ? found
                                                                                            : NULL;
}

/* The table that `name` would be a column of, or NULL. */
static const struct op_table *table_of(const struct symbol_table *symbols, const char *name)
{
    struct slice rest = slice_of(name), first = slice_split(&rest, '.');
    for (size_t i = 0; i < symbols->tables.count; i++)
        if (slice_equals(first, slice_of(symbols->tables.items[i].name)))
            return &symbols->tables.items[i];
    return NULL;
}

/* A user's name hides one that is built in. */
bool symbol_table_has(const struct symbol_table *symbols, const char *name, struct symbol *symbol)
{
    const struct definition *found = find_definition(symbols, name);
    if (found) {
        *symbol = found->symbol;
        return true;
    }
    for (*symbol = (struct symbol){.kind = SYMBOL_CYCLE}; symbol->kind <= SYMBOL_STATUS;
         symbol->kind++)
        if (strcmp(name, built_in[symbol->kind]) == 0)
            return true;
    /* The columns of a table that could not be read are no further errors. */
    const struct op_table *table = table_of(symbols, name);
    *symbol = (struct symbol){SYMBOL_CONSTANT, .text = SLICE("")};
    return table && !table->table;
}

static const char *nearest_name(const struct symbol_table *symbols, const char *name)
{
    struct suggestion suggestion = {.word = name};
    for (size_t i = 0; i < symbols->captures.count; i++)
        suggestion_offer(&suggestion, symbols->captures.items[i]);
    for (size_t i = 0; i < MIN(symbols->definitions.count, MOST_LISTED); i++)
        suggestion_offer(&suggestion, symbols->definitions.items[i].name);
    for (enum symbol_kind kind = SYMBOL_CYCLE; kind <= SYMBOL_STATUS; kind++)
        suggestion_offer(&suggestion, built_in[kind]);
    return suggestion.best;
}

/* The names show at once if a title or a row of values was taken for the header. */
static int refuse_column(const struct op_table *table, const char *name, struct problem *problem)
{
    TEXT(columns);
    for (size_t i = 0; i < table->table->column_count && columns.size < sizeof problem->text; i++)
        text_format(&columns, "%s\"%.80s\"", i ? ", " : "", table->table->columns[i]);
    return problem_set(problem, -EINVAL, "unknown name \"%.200s\": the first row of %s names %s",
                       name, table->name, columns.data);
}

int symbol_table_find(const struct symbol_table *symbols, const char *name, struct symbol *symbol,
                      struct problem *problem)
{
    if (symbol_table_has(symbols, name, symbol))
        return 0;
    const struct definition *found = look_up(symbols, name, compare_loosely),
                            *variant = found ? case_variant_of(symbols, found) : NULL;
    if (variant)
        return problem_set(
            problem, -EINVAL,
            "\"%.100s\" could be \"%.100s\" or \"%.100s\": write it in the same case", name,
            MIN(found, variant)->name, MAX(found, variant)->name);
    const char *meant = nearest_name(symbols, name);
    if (meant)
        return problem_set(problem, -EINVAL, "unknown name \"%.200s\"; did you mean \"%.200s\"?",
                           name, meant);
    const struct op_table *table = table_of(symbols, name);
    if (table)
        return refuse_column(table, name, problem);
    return problem_set(
        problem, -EINVAL,
        "unknown name \"%.200s\": it is not a param, a capture, TABLE.COLUMN, cycle, "
        "stanza, repeat or status, and text needs quotes",
        name);
}

static bool is_word(const char *name)
{
    for (const char *at = name; *at; at++)
        if (!isalpha((unsigned char)*at) && *at != '_' &&
            (at == name || (!isdigit((unsigned char)*at) && *at != '-')))
            return false;
    return true;
}

static void define(struct symbol_table *symbols, const char *name, struct symbol symbol)
{
    symbols->definitions.items[symbols->definitions.count++] = (struct definition){name, symbol};
}

static void keep_secret(struct symbol_table *symbols, struct symbol symbol)
{
    symbols->secrets.items[symbols->secrets.count++] = symbol;
}

static bool looks_secret(const char *name)
{
    return name && redact_is_secret(slice_of(name), SLICE(""));
}

static void add_param(struct symbol_table *symbols, const struct op_param *param,
                      struct name_map *defined)
{
    struct symbol symbol = {SYMBOL_CONSTANT, .text = slice_of(param->text)};
    name_map_put(defined, param->name, &symbols->definitions.items[symbols->definitions.count]);
    define(symbols, param->name, symbol);
    if (redact_is_secret(slice_of(param->name), symbol.text))
        keep_secret(symbols, symbol);
}

/* For a name of `capture` or `let`. Several ops may set one name. NULL if it is taken. */
static struct definition *add_variable(struct symbol_table *symbols, const char *name,
                                       bool is_secret, struct position position,
                                       struct name_map *defined, struct diagnostics *diagnostics)
{
    struct definition *known = (struct definition *)name_map_get(defined, name);
    if (known && known->symbol.kind == SYMBOL_CONSTANT) {
        diagnostics_error(diagnostics, position, "\"%s\" is already the name of a param", name);
        return NULL;
    }
    if (!known) {
        if (!is_word(name))
            diagnostics_error(diagnostics, position,
                              "a capture's name is a letter or _, then letters, digits, _ and -");
        known = &symbols->definitions.items[symbols->definitions.count];
        name_map_put(defined, name, known);
        define(symbols, name, (struct symbol){SYMBOL_CAPTURE, .index = symbols->captures.count});
        symbols->captures.items[symbols->captures.count++] = name;
    }
    if (is_secret || looks_secret(name))
        keep_secret(symbols, known->symbol);
    return known;
}

/* What is made from a credential is one too. */
static bool names_a_secret(const char *template)
{
    for (const char *at = template ?: ""; *at;) {
        struct slice word = {at, strcspn(at, " (),{}|'\"%")};
        at += word.size ?: 1;
        if (*at != '(' && redact_is_secret(word, SLICE("")))
            return true;
    }
    return false;
}

static void add_names_of_op(struct symbol_table *symbols, const struct op_config *op,
                            struct name_map *defined, struct diagnostics *diagnostics)
{
    for (size_t i = 0; i < op->lets.count; i++) {
        const struct let_config *let = &op->lets.items[i];
        struct definition *definition =
            let->name ? add_variable(symbols, let->name, names_a_secret(let->text),
                                     let->section.position, defined, diagnostics)
                      : NULL;
        if (definition)
            definition->symbol.is_from_let = true;
    }
    for (size_t i = 0; i < op->captures.count; i++) {
        const struct capture_config *capture = &op->captures.items[i];
        if (capture->name)
            add_variable(symbols, capture->name, looks_secret(capture->json ?: capture->header),
                         capture->section.position, defined, diagnostics);
    }
    for (size_t i = 0; i < op->measures.count; i++)
        if (op->measures.items[i].name)
            symbols->measures.items[symbols->measures.count++] = op->measures.items[i].name;
}

static void add_table(struct symbol_table *symbols, const struct op_table *table,
                      struct arena *arena)
{
    struct op_table *kept = &symbols->tables.items[symbols->tables.count++];
    *kept = *table;
    kept->supply = must(arena_array(arena, 1, sizeof *kept->supply));
    for (size_t i = 0; table->table && i < table->table->column_count; i++) {
        struct slice name = ARENA_JOIN(arena, slice_of(table->name), SLICE("."),
                                       slice_of(table->table->columns[i]), SLICE("\0"));
        struct symbol symbol = {SYMBOL_COLUMN, i, table->table,
                                .table_index = symbols->tables.count - 1};
        define(symbols, must((char *)name.data), symbol);
        if (looks_secret(name.data))
            keep_secret(symbols, symbol);
    }
}

static struct symbol_table *allocate(const struct symbol_sources *sources, struct arena *arena)
{
    size_t captures = 0, measures = 0, names = sources->params.count;
    for (size_t i = 0; i < sources->ops.count; i++) {
        captures += sources->ops.items[i].captures.count + sources->ops.items[i].lets.count;
        measures += sources->ops.items[i].measures.count;
    }
    for (size_t i = 0; i < sources->tables.count; i++)
        names += sources->tables.items[i].table ? sources->tables.items[i].table->column_count : 0;
    names += captures;

    struct symbol_table *symbols = must(arena_array(arena, 1, sizeof *symbols));
    symbols->definitions.items = must(arena_array(arena, names, sizeof(struct definition)));
    symbols->tables.items =
        must(arena_array(arena, sources->tables.count, sizeof(struct op_table)));
    symbols->captures.items = must(arena_array(arena, captures, sizeof(const char *)));
    symbols->measures.items = must(arena_array(arena, measures, sizeof(const char *)));
    symbols->secrets.items =
        must(arena_array(arena, names + sources->secrets.count, sizeof(struct symbol)));
    return symbols;
}

const struct symbol_table *symbol_table_create(const struct symbol_sources *sources,
                                               struct arena *arena, struct diagnostics *diagnostics)
{
    struct symbol_table *symbols = allocate(sources, arena);
    NAME_MAP(defined);
    for (size_t i = 0; i < sources->params.count; i++)
        if (sources->params.items[i].name && sources->params.items[i].text)
            add_param(symbols, &sources->params.items[i], &defined);
    for (size_t i = 0; i < sources->tables.count; i++)
        if (sources->tables.items[i].name)
            add_table(symbols, &sources->tables.items[i], arena);
    for (size_t i = 0; i < sources->ops.count; i++)
        add_names_of_op(symbols, &sources->ops.items[i], &defined, diagnostics);
    for (size_t i = 0; i < sources->secrets.count; i++)
        keep_secret(symbols, (struct symbol){SYMBOL_CONSTANT, .text = sources->secrets.items[i]});
    qsort(symbols->definitions.items, symbols->definitions.count, sizeof(struct definition),
          compare_names);
    return symbols;
}

static struct slice present(struct slice text)
{
    return text.size ? text : SLICE("");
}

uint64_t symbol_number(const struct symbol *symbol, const struct user_state *user)
{
    switch (symbol->kind) {
    case SYMBOL_CYCLE:
        return user->cycle;
    case SYMBOL_STANZA:
        return user->stanza;
    case SYMBOL_REPEAT:
        return user->repeat;
    default:
        return user->status;
    }
}

static struct value cell_value(const struct symbol *column, const struct user_state *user)
{
    uint64_t row;
    if (!rows_current(user, column->table_index, &row))
        return (struct value){0};
    return (struct value){data_cell(column->table, row, column->index),
                          data_cell_is_json(column->table, row, column->index)};
}

struct value symbol_value(const struct symbol *symbol, const struct user_state *user)
{
    if (symbol->kind == SYMBOL_CONSTANT)
        return symbol->is_quoted ? (struct value){.text = symbol->text}
                                 : value_of_plain(symbol->text);
    if (symbol->kind == SYMBOL_COLUMN)
        return cell_value(symbol, user);
    const struct captured *captured = user_state_capture(user, symbol->index);
    return captured ? (struct value){present(text_slice(&captured->text)), captured->is_json}
                    : (struct value){0};
}
