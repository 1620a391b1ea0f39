#include "load/vocabulary.h"

#include "base/memory.h"
#include "config/nearest.h"
#include "load/data.h"

#include <ctype.h>

static const char *const built_in[] = {[SYMBOL_CYCLE] = "cycle",
                                       [SYMBOL_STANZA] = "stanza",
                                       [SYMBOL_REPEAT] = "repeat",
                                       [SYMBOL_STATUS] = "status"};

struct lookup {
    struct nearest nearest;
    struct symbol *symbol;
    struct arena arena; /* for the names of columns */
    bool is_found;
};

/* The first to be offered wins, so a user's name hides one that is built in. */
static void offer(struct lookup *lookup, const char *name, struct symbol symbol)
{
    if (lookup->is_found)
        return;
    lookup->is_found = strcmp(name, lookup->nearest.word) == 0;
    if (lookup->is_found)
        *lookup->symbol = symbol;
    nearest_offer(&lookup->nearest, name);
}

static void offer_columns(struct lookup *lookup, const struct op_table *table)
{
    for (size_t i = 0; table->table && i < table->table->column_count; i++) {
        struct slice name = ARENA_JOIN(&lookup->arena, slice_of(table->name), SLICE("."),
                                       slice_of(table->table->columns[i]), SLICE("\0"));
        offer(lookup, must((char *)name.data),
              (struct symbol){SYMBOL_COLUMN, i, .table = table->table});
    }
    /* The columns of a table that could not be read are no further mistakes. */
    struct slice word = slice_of(lookup->nearest.word);
    if (!table->table && slice_equals(slice_split(&word, '.'), slice_of(table->name)))
        offer(lookup, lookup->nearest.word, (struct symbol){SYMBOL_CONSTANT, .text = SLICE("")});
}

static void look_up(const struct vocabulary *vocabulary, struct lookup *lookup)
{
    for (size_t i = 0; i < vocabulary->captures.count; i++)
        offer(lookup, vocabulary->captures.items[i], (struct symbol){SYMBOL_CAPTURE, .index = i});
    for (size_t i = 0; i < vocabulary->params.count; i++) {
        const struct op_param *param = &vocabulary->params.items[i];
        offer(lookup, param->name, (struct symbol){SYMBOL_CONSTANT, .text = slice_of(param->text)});
    }
    for (size_t i = 0; i < vocabulary->tables.count; i++)
        offer_columns(lookup, &vocabulary->tables.items[i]);
    for (enum symbol_kind kind = SYMBOL_CYCLE; kind <= SYMBOL_STATUS; kind++)
        offer(lookup, built_in[kind], (struct symbol){.kind = kind});
}

int vocabulary_find(const struct vocabulary *vocabulary, const char *name, struct symbol *symbol,
                    struct problem *problem)
{
    struct lookup lookup = {.nearest.word = name, .symbol = symbol};
    look_up(vocabulary, &lookup);
    if (!lookup.is_found && lookup.nearest.best)
        problem_set(problem, 0, "unknown name \"%.200s\"; did you mean \"%.200s\"?", name,
                    lookup.nearest.best);
    else if (!lookup.is_found)
        problem_set(problem, 0,
                    "unknown name \"%.200s\": it is not a param, a capture, TABLE.COLUMN, cycle, "
                    "stanza, repeat or status, and text needs quotes",
                    name);
    arena_release(&lookup.arena);
    return lookup.is_found ? 0 : -EINVAL;
}

bool vocabulary_has(const struct vocabulary *vocabulary, const char *name, struct symbol *symbol)
{
    return vocabulary_find(vocabulary, name, symbol, &(struct problem){0}) == 0;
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

const struct vocabulary *vocabulary_create(const struct op_sources *sources, struct arena *arena,
                                           struct mistakes *mistakes)
{
    struct vocabulary *vocabulary = must(arena_array(arena, 1, sizeof *vocabulary));
    vocabulary->params.items =
        must(arena_array(arena, sources->params.count, sizeof(struct op_param)));
    vocabulary->tables.items =
        must(arena_array(arena, sources->tables.count, sizeof(struct op_table)));
    for (size_t i = 0; i < sources->params.count; i++)
        if (sources->params.items[i].name && sources->params.items[i].text)
            vocabulary->params.items[vocabulary->params.count++] = sources->params.items[i];
    for (size_t i = 0; i < sources->tables.count; i++)
        if (sources->tables.items[i].name)
            vocabulary->tables.items[vocabulary->tables.count++] = sources->tables.items[i];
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
