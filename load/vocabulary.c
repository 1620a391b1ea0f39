#include "load/vocabulary.h"

#include "base/memory.h"
#include "config/nearest.h"
#include "load/data.h"

#include <ctype.h>

static const char *const built_in[] = {[SYMBOL_CYCLE] = "cycle",
                                       [SYMBOL_STANZA] = "stanza",
                                       [SYMBOL_REPEAT] = "repeat",
                                       [SYMBOL_STATUS] = "status"};

struct definition {
    const char *name;
    struct symbol symbol;
};

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct definition *)a)->name, ((const struct definition *)b)->name);
}

/* The table that `name` would be a column of, or NULL. */
static const struct op_table *table_of(const struct vocabulary *vocabulary, const char *name)
{
    struct slice rest = slice_of(name), first = slice_split(&rest, '.');
    for (size_t i = 0; i < vocabulary->tables.count; i++)
        if (slice_equals(first, slice_of(vocabulary->tables.items[i].name)))
            return &vocabulary->tables.items[i];
    return NULL;
}

/* A user's name hides one that is built in. */
bool vocabulary_has(const struct vocabulary *vocabulary, const char *name, struct symbol *symbol)
{
    for (size_t i = 0; i < vocabulary->captures.count; i++) {
        *symbol = (struct symbol){SYMBOL_CAPTURE, .index = i};
        if (strcmp(name, vocabulary->captures.items[i]) == 0)
            return true;
    }
    const struct definition *found =
        bsearch(&(struct definition){.name = name}, vocabulary->definitions.items,
                vocabulary->definitions.count, sizeof *found, compare_names);
    if (found) {
        *symbol = found->symbol;
        return true;
    }
    for (*symbol = (struct symbol){.kind = SYMBOL_CYCLE}; symbol->kind <= SYMBOL_STATUS;
         symbol->kind++)
        if (strcmp(name, built_in[symbol->kind]) == 0)
            return true;
    /* The columns of a table that could not be read are no further mistakes. */
    const struct op_table *table = table_of(vocabulary, name);
    *symbol = (struct symbol){SYMBOL_CONSTANT, .text = SLICE("")};
    return table && !table->table;
}

static const char *nearest_name(const struct vocabulary *vocabulary, const char *name)
{
    struct nearest nearest = {.word = name};
    for (size_t i = 0; i < vocabulary->captures.count; i++)
        nearest_offer(&nearest, vocabulary->captures.items[i]);
    for (size_t i = 0; i < MIN(vocabulary->definitions.count, MOST_LISTED); i++)
        nearest_offer(&nearest, vocabulary->definitions.items[i].name);
    for (enum symbol_kind kind = SYMBOL_CYCLE; kind <= SYMBOL_STATUS; kind++)
        nearest_offer(&nearest, built_in[kind]);
    return nearest.best;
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

int vocabulary_find(const struct vocabulary *vocabulary, const char *name, struct symbol *symbol,
                    struct problem *problem)
{
    if (vocabulary_has(vocabulary, name, symbol))
        return 0;
    const char *meant = nearest_name(vocabulary, name);
    if (meant)
        return problem_set(problem, -EINVAL, "unknown name \"%.200s\"; did you mean \"%.200s\"?",
                           name, meant);
    const struct op_table *table = table_of(vocabulary, name);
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

static void add_capture(struct vocabulary *vocabulary, const struct capture_config *capture,
                        struct mistakes *mistakes)
{
    struct symbol symbol;
    bool is_known = vocabulary_has(vocabulary, capture->name, &symbol);
    if (is_known && symbol.kind == SYMBOL_CAPTURE)
        return;
    if (is_known && symbol.kind == SYMBOL_CONSTANT)
        mistakes_add(mistakes, capture->section.position, "\"%s\" is already the name of a param",
                     capture->name);
    else if (!is_word(capture->name))
        mistakes_add(mistakes, capture->section.position,
                     "a capture's name is a letter or _, then letters, digits, _ and -");
    vocabulary->captures.items[vocabulary->captures.count++] = capture->name;
}

static void add_captures(struct vocabulary *vocabulary, const struct op_sources *sources,
                         struct arena *arena, struct mistakes *mistakes)
{
    size_t most = 0;
    for (size_t i = 0; i < sources->ops.count; i++)
        most += sources->ops.items[i].captures.count;
    vocabulary->captures.items = must(arena_array(arena, most, sizeof(const char *)));
    for (size_t i = 0; i < sources->ops.count; i++) {
        const struct op_config *op = &sources->ops.items[i];
        for (size_t j = 0; j < op->captures.count; j++)
            if (op->captures.items[j].name)
                add_capture(vocabulary, &op->captures.items[j], mistakes);
    }
}

static void define(struct vocabulary *vocabulary, const char *name, struct symbol symbol)
{
    vocabulary->definitions.items[vocabulary->definitions.count++] =
        (struct definition){name, symbol};
}

static void add_table(struct vocabulary *vocabulary, const struct op_table *table,
                      struct arena *arena)
{
    vocabulary->tables.items[vocabulary->tables.count++] = *table;
    for (size_t i = 0; table->table && i < table->table->column_count; i++) {
        struct slice name = ARENA_JOIN(arena, slice_of(table->name), SLICE("."),
                                       slice_of(table->table->columns[i]), SLICE("\0"));
        define(vocabulary, must((char *)name.data),
               (struct symbol){SYMBOL_COLUMN, i, .table = table->table});
    }
}

static size_t count_definitions(const struct op_sources *sources)
{
    size_t count = sources->params.count;
    for (size_t i = 0; i < sources->tables.count; i++)
        count += sources->tables.items[i].table ? sources->tables.items[i].table->column_count : 0;
    return count;
}

const struct vocabulary *vocabulary_create(const struct op_sources *sources, struct arena *arena,
                                           struct mistakes *mistakes)
{
    struct vocabulary *vocabulary = must(arena_array(arena, 1, sizeof *vocabulary));
    vocabulary->definitions.items =
        must(arena_array(arena, count_definitions(sources), sizeof(struct definition)));
    vocabulary->tables.items =
        must(arena_array(arena, sources->tables.count, sizeof(struct op_table)));
    for (size_t i = 0; i < sources->params.count; i++) {
        const struct op_param *param = &sources->params.items[i];
        if (param->name && param->text)
            define(vocabulary, param->name,
                   (struct symbol){SYMBOL_CONSTANT, .text = slice_of(param->text)});
    }
    for (size_t i = 0; i < sources->tables.count; i++)
        if (sources->tables.items[i].name)
            add_table(vocabulary, &sources->tables.items[i], arena);
    qsort(vocabulary->definitions.items, vocabulary->definitions.count, sizeof(struct definition),
          compare_names);
    add_captures(vocabulary, sources, arena, mistakes);
    return vocabulary;
}

static struct slice present(struct slice text)
{
    return text.size ? text : SLICE("");
}

uint64_t symbol_number(const struct symbol *symbol, const struct stanza *stanza)
{
    switch (symbol->kind) {
    case SYMBOL_CYCLE:
        return stanza->cycle;
    case SYMBOL_STANZA:
        return stanza->number;
    case SYMBOL_REPEAT:
        return stanza->repeat;
    default:
        return stanza->status;
    }
}

struct slice symbol_text(const struct symbol *symbol, const struct stanza *stanza)
{
    if (symbol->kind == SYMBOL_CONSTANT)
        return symbol->text;
    if (symbol->kind == SYMBOL_COLUMN)
        return present(data_cell(symbol->table, stanza->number, symbol->index));
    if (!stanza_has_capture(stanza, symbol->index))
        return (struct slice){0};
    return present(text_slice(&stanza->memory->captures[symbol->index].text));
}
