#include "load/result/threshold.h"

#include "base/memory.h"
#include "base/text.h"
#include "load/result/metric_ref.h"

#include <math.h>

enum { OPS_FOR_AN_ERROR_RATE = 50 };

struct criterion {
    const char *text;
    const struct expression *expression;
    ARRAY_OF(struct figure) figures; /* by slot */
};

struct compilation {
    struct criterion *criterion;
    const struct criterion_names *names;
    struct arena *arena;
};

struct judgement {
    const struct criterion *criterion;
    const struct phase_result *phases;
    size_t count;
    enum { AS_THRESHOLD, AS_STOP_CONDITION } role;
};

struct criterion_names criterion_names_in(const struct result *result, struct arena *arena)
{
    size_t op_count = 0;
    for (size_t i = 0; i < result->phases.count; i++)
        op_count += result->phases.items[i].ops.count;
    struct criterion_names names = {
        .ops.items = must(arena_array(arena, op_count + 1, sizeof(char *))),
        .phases.items = must(arena_array(arena, result->phases.count + 1, sizeof(char *))),
    };
    for (size_t i = 0; i < result->phases.count; i++) {
        const struct phase_result *phase = &result->phases.items[i];
        names.phases.items[names.phases.count++] = phase->name;
        for (size_t j = 0; j < phase->ops.count; j++)
            names.ops.items[names.ops.count++] = phase->ops.items[j].name;
    }
    return names;
}

static bool resolve(void *context, struct expression_name *name)
{
    const struct compilation *compilation = context;
    struct criterion *criterion = compilation->criterion;
    struct figure *figures = criterion->figures.items;
    while (name->slot < criterion->figures.count &&
           strcmp(figures[name->slot].name, name->text) != 0)
        name->slot++;
    if (!figure_find(&figures[name->slot], name->text, compilation->names, compilation->arena,
                     &name->suggestion))
        return false;
    criterion->figures.count = MAX(criterion->figures.count, name->slot + 1);
    name->measure = figure_measure(&figures[name->slot]);
    return true;
}

const struct criterion *criterion_compile(const char *text, const struct criterion_names *names,
                                          struct arena *arena, struct problem *problem)
{
    struct criterion *criterion = must(arena_array(arena, 1, sizeof *criterion));
    size_t most_names = strlen(text) / 2 + 1;
    criterion->text = must(arena_string(arena, slice_of(text)));
    criterion->figures.items = must(arena_array(arena, most_names, sizeof(struct figure)));
    criterion->expression = expression_compile(
        text, resolve, &(struct compilation){criterion, names, arena}, arena, problem);
    return criterion->expression ? criterion : NULL;
}

bool criterion_names_an_op(const struct criterion *criterion)
{
    for (size_t i = 0; i < criterion->figures.count; i++)
        if (criterion->figures.items[i].op)
            return true;
    return false;
}

/* NAN if there is too little to judge by. */
static double value_at(const struct judgement *judgement, size_t slot)
{
    const struct figure *figure = &judgement->criterion->figures.items[slot];
    struct reading reading = figure_read(figure, judgement->phases, judgement->count);
    if (judgement->role == AS_THRESHOLD)
        return reading.ops > 0 ? reading.value : NAN;
    bool is_early = figure->kind == FIGURE_ERROR_RATE && reading.ops < OPS_FOR_AN_ERROR_RATE;
    return is_early ? NAN : reading.value;
}

static struct term fetch(void *judgement, unsigned slot)
{
    return term_of_number(value_at(judgement, slot));
}

static bool holds(struct judgement *judgement)
{
    return expression_holds(judgement->criterion->expression, fetch, judgement);
}

static const char *write_values(struct text *into, const struct judgement *judgement)
{
    for (size_t i = 0; i < judgement->criterion->figures.count; i++) {
        const struct figure *figure = &judgement->criterion->figures.items[i];
        double value = value_at(judgement, i);
        text_format(into, "%s%s ", i ? ", " : "", figure->name);
        if (!isnan(value))
            text_format(into, "was %s", figure_format(figure, value).text);
        else
            text_format(into, "had %s samples", judgement->role == AS_THRESHOLD ? "no" : "too few");
    }
    return into->data ? into->data : "it names no figure";
}

bool criterion_trips(const struct criterion *criterion, const struct phase_result *phases,
                     size_t count, struct problem *why)
{
    struct judgement judgement = {criterion, phases, count, AS_STOP_CONDITION};
    if (!holds(&judgement))
        return false;
    TEXT(values);
    problem_set(why, 0, "%s (%s)", criterion->text, write_values(&values, &judgement));
    return true;
}

static bool judge(const struct criterion *threshold, const struct phase_result *phases,
                  size_t count, struct result *result)
{
    struct judgement judgement = {threshold, phases, count, AS_THRESHOLD};
    bool met = holds(&judgement);
    TEXT(values);
    if (result)
        result_add_verdict(result, threshold->text, write_values(&values, &judgement), met);
    return met;
}

static bool names_an_error_rate(const struct criterion *criterion)
{
    for (size_t i = 0; i < criterion->figures.count; i++)
        if (criterion->figures.items[i].kind == FIGURE_ERROR_RATE)
            return true;
    return false;
}

/* Without it, a server that fails fast would meet every threshold on time. */
static bool judge_implied(const struct phase_result *phases, size_t count, struct result *result)
{
    ARENA(arena, 1024);
    struct problem none;
    const struct criterion *implied =
        criterion_compile("error_rate<1%", &(struct criterion_names){0}, &arena, &none);
    return implied && judge(implied, phases, count, result);
}

bool thresholds_judge(const struct criterion *const *thresholds, size_t threshold_count,
                      const struct phase_result *phases, size_t count, struct result *result)
{
    bool met = true, implies = threshold_count > 0;
    for (size_t i = 0; i < threshold_count; i++) {
        met &= judge(thresholds[i], phases, count, result);
        implies &= !names_an_error_rate(thresholds[i]);
    }
    return implies ? judge_implied(phases, count, result) && met : met;
}
