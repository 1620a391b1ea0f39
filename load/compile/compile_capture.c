/* Compiles the values that an op makes: `let`, captures and measures. */
#include "load/compile/compile_internal.h"

#include "base/hash/fnv.h"
#include "load/script/detail.h"
#include "load/util/json_lookup.h"

#include <ctype.h>

enum { MOST_BINDINGS = 256, MOST_MEASURES = 32 };

static void add_use(const struct symbol_use **list, size_t index, struct arena *arena)
{
    struct symbol_use *use = must(arena_allocate(arena, sizeof *use));
    *use = (struct symbol_use){index, *list};
    *list = use;
}

/* False for a name that the symbol table has refused. */
static bool provide(struct op_compiler *compiler, struct op *op, const char *name, size_t *index)
{
    struct symbol symbol;
    if (!name || !symbol_table_has(compiler->scope.symbols, name, &symbol) ||
        symbol.kind != SYMBOL_CAPTURE)
        return false;
    if (!compiler->scope.is_needed[symbol.index])
        add_use(&op->provides, symbol.index, compiler->scope.arena);
    *index = symbol.index;
    return true;
}

void op_compile_bindings(struct op_compiler *compiler, struct op *op)
{
    const struct op_config *config = compiler->config;
    struct script *script = compiler->script;
    if (config->lets.count > MOST_BINDINGS) {
        diagnostics_error(compiler->diagnostics, POSITION_OF(config, lets),
                          "let can have at most %d names", MOST_BINDINGS);
        return;
    }
    NEW_ITEMS(compiler->scope.arena, script->bindings, config->lets.count);
    for (size_t i = 0; i < config->lets.count; i++) {
        const struct let_config *let = &config->lets.items[i];
        struct binding binding = {.template = op_compile_template(
                                      compiler, let->text, ESCAPE_NOTHING, POSITION_OF(let, text))};
        if (!provide(compiler, op, let->name, &binding.index))
            continue;
        add_use(&compiler->scope.bound, binding.index, compiler->scope.arena);
        script->bindings.items[script->bindings.count++] = binding;
    }
}

static struct capture compile_source(struct script *script, const struct capture_config *config)
{
    enum probe_kind kind = config->json ? PROBE_JSON : config->header ? PROBE_HEADER : PROBE_BODY;
    return (struct capture){
        config->name, op_compile_probe(script, kind, config->json ?: config->header),
        config->regex.pattern, .has_pick = GIVEN(config, pick), .pick = config->pick};
}

static struct slice source_of(const struct capture *capture)
{
    return capture->regex ? slice_of(regex_text(capture->regex)) : capture->probe.name;
}

/* Captures that pick from one list get the same item, so that an id and a price belong together.
 * One that repeats an earlier capture of the script picks for itself. */
static uint64_t salt_of(const struct script *script, const struct capture *capture)
{
    struct slice source = source_of(capture), list = source;
    const char *star = capture->regex ? NULL : memrchr(source.data, '*', source.size);
    if (star)
        list.size = (size_t)(star - source.data);
    struct random random = {fnv_add(FNV_START, list)};
    for (size_t i = 0; i < script->captures.count; i++)
        random.state += script->captures.items[i].pick == PICK_RANDOM &&
                        slice_equals(source_of(&script->captures.items[i]), source);
    return random_next(&random);
}

static void check_wildcards(struct op_compiler *compiler, const struct capture_config *config)
{
    size_t count = config->json ? json_pointer_wildcards(slice_of(config->json)) : 0;
    if (count > 0 && !GIVEN(config, pick))
        diagnostics_warning(compiler->diagnostics, POSITION_OF(config, json),
                            "without pick, * is the name of a member, and not every item");
    else if (count > JSON_MOST_WILDCARDS)
        diagnostics_error(compiler->diagnostics, POSITION_OF(config, json),
                          "a JSON Pointer can have * at most %d times", JSON_MOST_WILDCARDS);
}

static const char *name_requirement(const char *name, struct arena *arena)
{
    TEXT(check);
    text_add(&check, SLICE("capture "));
    detail_add_name(&check, slice_of(name));
    return must(arena_string(arena, text_slice(&check)));
}

void op_compile_captures(struct op_compiler *compiler, struct op *op)
{
    struct script *script = compiler->script;
    NEW_ITEMS(compiler->scope.arena, script->captures, compiler->config->captures.count);
    for (size_t i = 0; i < compiler->config->captures.count; i++) {
        const struct capture_config *config = &compiler->config->captures.items[i];
        struct capture capture = compile_source(script, config);
        if (!provide(compiler, op, config->name, &capture.index))
            continue;
        check_wildcards(compiler, config);
        if (config->is_required)
            capture.check = name_requirement(config->name, compiler->scope.arena);
        if (capture.pick == PICK_RANDOM)
            capture.salt = salt_of(script, &capture);
        script->captures.items[script->captures.count++] = capture;
    }
}

/* Thresholds name it, and so do metrics. */
static bool is_measure_name(const char *name)
{
    const char *at = name;
    while (isalnum((unsigned char)*at) || *at == '_')
        at++;
    return !*at && !isdigit((unsigned char)*name);
}

void op_compile_measures(struct op_compiler *compiler, struct op *op)
{
    const struct op_config *config = compiler->config;
    struct script *script = compiler->script;
    if (config->measures.count > MOST_MEASURES)
        diagnostics_error(compiler->diagnostics, POSITION_OF(config, measures),
                          "an op can have at most %d measures", MOST_MEASURES);
    NEW_ITEMS(compiler->scope.arena, script->measures, config->measures.count);
    NEW_ITEMS(compiler->scope.arena, op->measures, config->measures.count);
    for (size_t i = 0; i < config->measures.count; i++) {
        const struct capture_config *measure = &config->measures.items[i];
        if (measure->name && !is_measure_name(measure->name))
            diagnostics_error(compiler->diagnostics, measure->section.position,
                              "a measure's name is a letter or _, then letters, digits and _");
        script->measures.items[script->measures.count++] = compile_source(script, measure);
        op->measures.items[op->measures.count++] = measure->name;
    }
}
