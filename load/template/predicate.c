#include "load/template/predicate.h"

#include "base/memory.h"
#include "load/expr/expression.h"
#include "load/template/rows.h"

struct predicate {
    const struct expression *expression;
    ARRAY_OF(struct symbol) symbols; /* by slot */
    const struct symbol_use *tables;
};

struct resolution {
    struct predicate *predicate;
    const struct symbol_table *symbols;
    struct problem unknown;
};

static bool resolve(void *context, struct expression_name *name)
{
    struct resolution *resolution = context;
    struct predicate *predicate = resolution->predicate;
    name->slot = (unsigned)predicate->symbols.count++;
    return symbol_table_find(resolution->symbols, name->text, &predicate->symbols.items[name->slot],
                             &resolution->unknown) == 0;
}

const struct predicate *predicate_compile(const char *text, struct template_scope *scope,
                                          struct problem *problem)
{
    struct predicate *predicate = must(arena_array(scope->arena, 1, sizeof *predicate));
    /* No name is shorter than a letter. */
    predicate->symbols.items = must(arena_array(scope->arena, strlen(text), sizeof(struct symbol)));
    struct resolution resolution = {predicate, .symbols = scope->symbols};
    predicate->expression = expression_compile(text, resolve, &resolution, scope->arena, problem);
    if (*resolution.unknown.text)
        *problem = resolution.unknown;
    struct template_scope own = {.arena = scope->arena};
    for (size_t i = 0; i < predicate->symbols.count; i++) {
        const struct symbol *symbol = &predicate->symbols.items[i];
        if (symbol->kind == SYMBOL_CAPTURE)
            template_scope_use_capture(scope, symbol, CAPTURE_IS_OPTIONAL);
        if (symbol->kind == SYMBOL_COLUMN) {
            template_scope_use_table(scope, symbol);
            template_scope_use_table(&own, symbol);
        }
    }
    predicate->tables = own.tables;
    return predicate->expression ? predicate : NULL;
}

struct evaluation {
    const struct predicate *predicate;
    const struct user_state *user;
};

static struct term fetch(void *context, unsigned slot)
{
    const struct evaluation *evaluation = context;
    const struct symbol *symbol = &evaluation->predicate->symbols.items[slot];
    if (symbol_is_number(symbol))
        return term_of_number((double)symbol_number(symbol, evaluation->user));
    struct slice text = symbol_text(symbol, evaluation->user);
    return text.data ? term_of_text(text) : (struct term){0};
}

bool predicate_holds(const struct predicate *predicate, const struct user_state *user)
{
    return expression_holds(predicate->expression, fetch, &(struct evaluation){predicate, user});
}

bool predicate_reads_status(const struct predicate *predicate)
{
    for (size_t i = 0; i < predicate->symbols.count; i++)
        if (predicate->symbols.items[i].kind == SYMBOL_STATUS)
            return true;
    return false;
}

bool op_should_run(const struct op *op, struct user_state *user)
{
    return !op->only_if || rows_take(op->only_if->tables, user) < 0 ||
           predicate_holds(op->only_if, user);
}
