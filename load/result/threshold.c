#include "load/result/threshold.h"

#include "base/memory.h"
#include "base/text.h"

#include <math.h>

enum { OPS_FOR_AN_ERROR_RATE = 50 };

struct threshold {
    const char *text;
    const struct expression *expression;
    ARRAY_OF(struct metric_ref) figures; /* by slot */
};

struct compilation {
    struct threshold *threshold;
    const struct metric_scopes *names;
    struct arena *arena;
};

struct evaluation {
    const struct threshold *threshold;
    const struct phase_result *phases;
    size_t count;
    enum { AS_THRESHOLD, AS_STOP_CONDITION } role;
};

static bool resolve(void *context, struct expression_name *name)
{
    const struct compilation *compilation = context;
    struct threshold *threshold = compilation->threshold;
    struct metric_ref *figures = threshold->figures.items;
    while (name->slot < threshold->figures.count &&
           strcmp(figures[name->slot].name, name->text) != 0)
        name->slot++;
    if (!metric_ref_find(&figures[name->slot], name->text, compilation->names, compilation->arena,
                         &name->suggestion))
        return false;
    threshold->figures.count = MAX(threshold->figures.count, name->slot + 1);
    name->dimension = metric_ref_dimension(&figures[name->slot]);
    return true;
}

const struct threshold *threshold_compile(const char *text, const struct metric_scopes *names,
                                          struct arena *arena, struct problem *problem)
{
    struct threshold *threshold = must(arena_array(arena, 1, sizeof *threshold));
    size_t most_names = strlen(text) / 2 + 1;
    threshold->text = must(arena_string(arena, slice_of(text)));
    threshold->figures.items = must(arena_array(arena, most_names, sizeof(struct metric_ref)));
    threshold->expression = expression_compile(
        text, resolve, &(struct compilation){threshold, names, arena}, arena, problem);
    return threshold->expression ? threshold : NULL;
}

bool threshold_names_an_op(const struct threshold *threshold)
{
    for (size_t i = 0; i < threshold->figures.count; i++)
        if (threshold->figures.items[i].op)
            return true;
    return false;
}

/* NAN if there is too little to judge by. */
static double value_at(const struct evaluation *evaluation, size_t slot)
{
    const struct metric_ref *metric = &evaluation->threshold->figures.items[slot];
    struct metric_value measured = metric_ref_read(metric, evaluation->phases, evaluation->count);
    if (evaluation->role == AS_THRESHOLD)
        return measured.ops > 0 ? measured.value : NAN;
    bool is_early = metric->kind == METRIC_REF_ERROR_RATE && measured.ops < OPS_FOR_AN_ERROR_RATE;
    return is_early ? NAN : measured.value;
}

static struct term fetch(void *evaluation, unsigned slot)
{
    return term_of_number(value_at(evaluation, slot));
}

static bool holds(struct evaluation *evaluation)
{
    return expression_holds(evaluation->threshold->expression, fetch, evaluation);
}

static const char *write_values(struct text *into, const struct evaluation *evaluation)
{
    for (size_t i = 0; i < evaluation->threshold->figures.count; i++) {
        const struct metric_ref *metric = &evaluation->threshold->figures.items[i];
        double value = value_at(evaluation, i);
        text_format(into, "%s%s ", i ? ", " : "", metric->name);
        if (!isnan(value))
            text_format(into, "was %s", metric_ref_format(metric, value).text);
        else
            text_format(into, "had %s samples",
                        evaluation->role == AS_THRESHOLD ? "no" : "too few");
    }
    return into->data ? into->data : "it names no figure";
}

bool threshold_stops(const struct threshold *threshold, const struct phase_result *phases,
                     size_t count, struct problem *why)
{
    struct evaluation evaluation = {threshold, phases, count, AS_STOP_CONDITION};
    if (!holds(&evaluation))
        return false;
    TEXT(values);
    problem_set(why, 0, "%s (%s)", threshold->text, write_values(&values, &evaluation));
    return true;
}

static bool evaluate(const struct threshold *threshold, const struct phase_result *phases,
                     size_t count, struct result *result)
{
    struct evaluation evaluation = {threshold, phases, count, AS_THRESHOLD};
    bool met = holds(&evaluation);
    TEXT(values);
    if (result)
        result_add_threshold(result, threshold->text, write_values(&values, &evaluation), met);
    return met;
}

static bool names_an_error_rate(const struct threshold *threshold)
{
    for (size_t i = 0; i < threshold->figures.count; i++)
        if (threshold->figures.items[i].kind == METRIC_REF_ERROR_RATE)
            return true;
    return false;
}

/* Without it, a server that fails fast would meet every threshold on time. */
static bool evaluate_implied(const struct phase_result *phases, size_t count, struct result *result)
{
    ARENA(arena, 1024);
    struct problem none;
    const struct threshold *implied =
        threshold_compile("error_rate<1%", &(struct metric_scopes){0}, &arena, &none);
    return implied && evaluate(implied, phases, count, result);
}

bool thresholds_evaluate(const struct threshold *const *thresholds, size_t threshold_count,
                         const struct phase_result *phases, size_t count, struct result *result)
{
    bool met = true, implies = threshold_count > 0;
    for (size_t i = 0; i < threshold_count; i++) {
        met &= evaluate(thresholds[i], phases, count, result);
        implies &= !names_an_error_rate(thresholds[i]);
    }
    return implies ? evaluate_implied(phases, count, result) && met : met;
}
