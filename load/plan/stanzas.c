/* Turns the names of a phase's ops into its sequence, and into the steps of its flows. */
#include "load/plan/planner.h"

#include "load/plan/capture_check.h"
#include "load/plan/sequencer.h"
#include "load/template/rows.h"

enum { MOST_STANZA_OPS = 10000000 }; /* of all phases together */

static const struct op_config *find_op(struct planner *planner, const char *name,
                                       struct position position)
{
    const struct op_config *op = name ? name_map_get(&planner->ops, name) : NULL;
    if (op || !name)
        return op;
    const char *meant =
        planner->diagnostics->past_limit ? NULL : name_map_suggest(&planner->ops, name);
    diagnostics_error(planner->diagnostics, position, "there is no op \"%.200s\"%s%s%s", name,
                      meant ? "; did you mean \"" : "", meant ?: "", meant ? "\"?" : "");
    return NULL;
}

static unsigned index_of(const struct planner *planner, const struct op_config *op)
{
    return (unsigned)(op - planner->config->ops.items);
}

static void plan_group(struct planner *planner, const struct op_config *config, struct op *group)
{
    group->parallel.items = planner_array(planner, config->parallel.count, sizeof(unsigned));
    for (size_t i = 0; i < config->parallel.count; i++) {
        const struct op_name_config *name = &config->parallel.items[i];
        const struct op_config *op = find_op(planner, name->name, name->section.position);
        if (op && GIVEN(op, parallel)) {
            diagnostics_error(planner->diagnostics, name->section.position,
                              "%s has a parallel of its own: list its ops here instead", op->name);
        } else if (op) {
            group->parallel.items[group->parallel.count++] = index_of(planner, op);
            planner->uses[index_of(planner, op)].has_place = true;
        }
    }
    planner->workload->widest_parallel =
        MAX(planner->workload->widest_parallel, (unsigned)group->parallel.count);
    capture_check_group(planner->capture_check, group, POSITION_OF(config, parallel),
                        planner->diagnostics);
}

static void give_places(struct planner *planner, const struct placed_text *names, size_t count)
{
    for (const struct placed_text *name = names; name && name < names + count; name++) {
        const struct op_config *op = name->text ? name_map_get(&planner->ops, name->text) : NULL;
        if (op)
            planner->uses[index_of(planner, op)].has_place = true;
        if (op && op->is_daemon)
            diagnostics_error(planner->diagnostics, name->section.position,
                              "%s is a daemon, which would end at once: put it in a phase",
                              op->name);
    }
}

void plan_groups(struct planner *planner)
{
    const struct workload_config *config = planner->config;
    for (size_t i = 0; i < config->ops.count; i++)
        if (config->ops.items[i].parallel.count > 0)
            plan_group(planner, &config->ops.items[i], &planner->workload->ops.items[i]);
    give_places(planner, config->setup.items, config->setup.count);
    give_places(planner, config->teardown.items, config->teardown.count);
}

/* The ops of one stanza, before they are put in order. One that is not found has a ratio of 0. */
struct op_list {
    struct op_ratio *items;
    size_t count;
};

enum ratio_use { AT_OWN_RATIOS, EACH_ONCE };

/* An op that is named runs even if its own ratio is 0. */
static struct op_list list_named(struct planner *planner, const struct placed_text *names,
                                 size_t count, enum ratio_use use, struct arena *scratch)
{
    struct op_list list = {must(arena_array(scratch, count, sizeof *list.items)), count};
    for (size_t i = 0; i < count; i++) {
        const struct op_config *op = find_op(planner, names[i].text, names[i].section.position);
        if (op)
            list.items[i] = (struct op_ratio){index_of(planner, op),
                                              use == EACH_ONCE ? 1 : (unsigned)MAX(op->ratio, 1)};
    }
    return list;
}

static struct op_list list_ratios(struct planner *planner, const struct phase_config *config,
                                  struct arena *scratch)
{
    size_t count = config->ratios.count;
    struct op_list list = {must(arena_array(scratch, count, sizeof *list.items)), count};
    for (size_t i = 0; i < count; i++) {
        const struct ratio_config *ratio = &config->ratios.items[i];
        const struct op_config *op = find_op(planner, ratio->name, ratio->section.position);
        if (op)
            list.items[i] = (struct op_ratio){index_of(planner, op), (unsigned)ratio->ratio};
    }
    return list;
}

/* All but those that have a place elsewhere. */
static struct op_list list_all(struct planner *planner, const struct op_list *once,
                               struct arena *scratch)
{
    size_t count = planner->workload->ops.count;
    struct op_list list = {must(arena_array(scratch, count, sizeof *list.items)), count};
    for (unsigned i = 0; i < count; i++)
        if (!planner->uses[i].has_place)
            list.items[i] = (struct op_ratio){i, (unsigned)planner->config->ops.items[i].ratio};
    for (size_t i = 0; i < once->count; i++)
        if (once->items[i].ratio > 0)
            list.items[once->items[i].op].ratio = 0;
    return list;
}

/* In cycles: a group takes one for each of its ops. */
static uint64_t length_of(const struct planner *planner, const struct op_list *list)
{
    uint64_t length = 0;
    for (const struct op_ratio *item = list->items; item < list->items + list->count; item++)
        if (item->ratio > 0)
            length += (uint64_t)item->ratio *
                      MAX(planner->workload->ops.items[item->op].parallel.count, 1);
    return length;
}

/* Returns whether all phases together stay within the limit. */
static bool reserve(struct planner *planner, uint64_t length, struct position position)
{
    bool was_within = planner->stanza_ops <= MOST_STANZA_OPS;
    planner->stanza_ops += MIN(length, MOST_STANZA_OPS + 1);
    if (was_within && planner->stanza_ops > MOST_STANZA_OPS)
        diagnostics_error(planner->diagnostics, position,
                          "the ratios of this phase and those before it add up to more than 10M");
    return planner->stanza_ops <= MOST_STANZA_OPS;
}

static void note_use(struct planner *planner, unsigned index, struct arrangement *arrangement)
{
    const struct op *op = &planner->workload->ops.items[index];
    planner->uses[index].runs = true;
    arrangement->needs_flow |= op->needs_flow;
    arrangement->has_rows_per_user |= rows_are_per_user(planner->workload, op->tables);
    arrangement->has_retries |= op->retries.attempts > 1;
}

/* Puts the ops in order, writes those of its cycles to `sequence`, and returns the flow. */
static const struct step *lay_out(struct planner *planner, const struct op_list *list,
                                  enum sequencer sequencer, unsigned *sequence,
                                  struct arrangement *arrangement)
{
    ARENA(scratch, 256);
    struct phase ordered = {0};
    sequencer_arrange(sequencer, list->items, list->count, &ordered, &scratch);
    struct step *flow = planner_array(planner, 1 + ordered.sequence.count, sizeof *flow);
    *flow = (struct step){STEP_SEQUENCE, (unsigned)ordered.sequence.count, .children = flow + 1};
    for (size_t i = 0; i < ordered.sequence.count; i++) {
        unsigned index = ordered.sequence.items[i];
        const struct op *op = &planner->workload->ops.items[index];
        note_use(planner, index, arrangement);
        if (op_is_group(op))
            flow[1 + i] = (struct step){STEP_PARALLEL, (unsigned)op->parallel.count, .op = index};
        else
            *sequence++ = index;
        for (size_t j = 0; j < op->parallel.count; j++)
            note_use(planner, *sequence++ = op->parallel.items[j], arrangement);
    }
    return flow;
}

static void plan_once(struct planner *planner, const struct phase_config *config,
                      const struct op_list *list, struct phase *phase,
                      struct arrangement *arrangement)
{
    struct once_plan *once = &phase->once;
    uint64_t length = length_of(planner, list);
    if (length == 0 || !reserve(planner, length, POSITION_OF(config, once)))
        return;
    once->sequence.items = planner_array(planner, length, sizeof(unsigned));
    once->sequence.count = length;
    once->flow = lay_out(planner, list, SEQUENCER_CONCAT, once->sequence.items, arrangement);
    bool *captures = planner_array(planner, planner->workload->capture_count, sizeof *captures);
    for (size_t i = 0; i < length; i++)
        for (const struct symbol_use *made =
                 planner->workload->ops.items[once->sequence.items[i]].provides;
             made; made = made->next)
            captures[made->index] = true;
    once->captures = captures;
}

/* Returns false if it would be empty. */
static bool plan_sequence(struct planner *planner, const struct phase_config *config,
                          const struct op_list *list, struct phase *phase,
                          struct arrangement *arrangement)
{
    uint64_t length = length_of(planner, list);
    if (length > 0 && reserve(planner, length, config->section.position)) {
        phase->sequence.items = planner_array(planner, length, sizeof(unsigned));
        phase->sequence.count = length;
        arrangement->flow =
            lay_out(planner, list, config->sequencer, phase->sequence.items, arrangement);
    }
    return length > 0;
}

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
    return b == 0 ? a : common_divisor(b, a % b);
}

/* Each journey as a phase of its own, and as a ratio: its weight in lowest terms. */
struct journeys {
    struct phase *parts;
    struct op_ratio *weights;
    uint64_t length; /* of a round, in cycles */
};

static void plan_journey(struct planner *planner, const struct phase_config *config, unsigned index,
                         struct journeys *journeys, struct arrangement *arrangement)
{
    const struct journey_config *journey = &config->journeys.items[index];
    ARENA(scratch, 256);
    struct op_list list = list_named(planner, journey->op_names.items, journey->op_names.count,
                                     AT_OWN_RATIOS, &scratch);
    struct phase *part = &journeys->parts[index];
    plan_sequence(planner, config, &list, part, arrangement);
    part->flow = arrangement->flow;
    if (part->sequence.count == 0)
        journeys->weights[index].ratio = 0;
    journeys->length += (uint64_t)journeys->weights[index].ratio * part->sequence.count;
}

/* The journeys take turns, spread evenly, so any stretch of stanzas is close to the weights. */
static void interleave(struct planner *planner, const struct phase_config *config,
                       const struct journeys *journeys, struct phase *phase)
{
    ARENA(scratch, 256);
    struct phase turns = {0};
    sequencer_arrange(SEQUENCER_INTERVAL, journeys->weights, config->journeys.count, &turns,
                      &scratch);
    phase->sequence.items = planner_array(planner, journeys->length, sizeof(unsigned));
    phase->stanzas.items = planner_array(planner, turns.sequence.count, sizeof(struct stanza_plan));
    for (size_t i = 0; i < turns.sequence.count; i++) {
        const struct phase *part = &journeys->parts[turns.sequence.items[i]];
        phase->stanzas.items[phase->stanzas.count++] =
            (struct stanza_plan){part->flow, config->journeys.items[turns.sequence.items[i]].name,
                                 (unsigned)phase->sequence.count, (unsigned)part->sequence.count};
        memcpy(phase->sequence.items + phase->sequence.count, part->sequence.items,
               part->sequence.count * sizeof(unsigned));
        phase->sequence.count += part->sequence.count;
    }
}

static bool keeps_users(const struct phase_config *config, const struct arrangement *arrangement)
{
    return config->users > 0 || config->once.count > 0 || arrangement->has_rows_per_user;
}

/* Returns false if there is nothing to run. */
static bool plan_journeys(struct planner *planner, const struct phase_config *config,
                          struct phase *phase, struct arrangement *arrangement)
{
    ARENA(scratch, 256);
    size_t count = config->journeys.count;
    struct journeys journeys = {.parts = must(arena_array(&scratch, count, sizeof *journeys.parts)),
                                .weights =
                                    must(arena_array(&scratch, count, sizeof *journeys.weights))};
    uint64_t divisor = 0;
    for (size_t i = 0; i < count; i++)
        divisor = common_divisor(divisor, config->journeys.items[i].weight);
    for (unsigned i = 0; i < count; i++) {
        journeys.weights[i] =
            (struct op_ratio){i, (unsigned)(config->journeys.items[i].weight / MAX(divisor, 1))};
        plan_journey(planner, config, i, &journeys, arrangement);
    }
    if (journeys.length > 0 && reserve(planner, journeys.length, POSITION_OF(config, journeys)))
        interleave(planner, config, &journeys, phase);

    /* Only a user that lasts can bring a capture from one journey to another. */
    for (size_t i = 0; i < count && !keeps_users(config, arrangement); i++) {
        journeys.parts[i].name = phase->name;
        capture_check_run(planner->capture_check, &journeys.parts[i],
                          config->journeys.items[i].section.position, planner->diagnostics);
    }
    return journeys.length > 0;
}

static bool names_no_ops(const struct phase_config *config)
{
    return !GIVEN(config, op_names) && !GIVEN(config, ratios) && !GIVEN(config, journeys) &&
           config->op_names.count + config->ratios.count + config->journeys.count == 0;
}

bool phase_config_is_usual(const struct phase_config *config)
{
    return names_no_ops(config) && config->once.count == 0;
}

static struct op_list list_ops(struct planner *planner, const struct phase_config *config,
                               const struct phase *phase, const struct op_list *once,
                               struct arena *scratch)
{
    if (names_no_ops(config))
        return list_all(planner, once, scratch);
    if (config->ratios.count > 0)
        return list_ratios(planner, config, scratch);
    return list_named(planner, config->op_names.items, config->op_names.count,
                      phase->role == PHASE_OF_LOAD ? AT_OWN_RATIOS : EACH_ONCE, scratch);
}

static void arrange(struct planner *planner, const struct phase_config *config, struct phase *phase,
                    struct arrangement *arrangement)
{
    ARENA(scratch, 256);
    size_t earlier_count = planner->diagnostics->error_count;
    bool has_journeys = config->journeys.count > 0;
    *arrangement = (struct arrangement){.phase = phase};
    struct op_list once =
        list_named(planner, config->once.items, config->once.count, EACH_ONCE, &scratch);
    struct op_list list = list_ops(planner, config, phase, &once, &scratch);
    plan_once(planner, config, &once, phase, arrangement);
    bool has_ops = has_journeys ? plan_journeys(planner, config, phase, arrangement)
                                : plan_sequence(planner, config, &list, phase, arrangement);
    bool is_told = planner->diagnostics->error_count > earlier_count || config->section.faulty ||
                   planner->workload->ops.count == 0;
    if (!has_ops && !is_told)
        diagnostics_error(planner->diagnostics, config->section.position,
                          has_journeys ? "this phase has no journey with a weight above 0"
                          : names_no_ops(config) && (once.count || planner->config->setup.count ||
                                                     planner->config->teardown.count)
                              ? "once, setup and teardown leave this phase no op: give it `ops`"
                              : "this phase has no op with a ratio above 0");
    arrangement->has_retries |= phase->sequence.count == 0;
    if (!has_journeys || keeps_users(config, arrangement))
        capture_check_run(planner->capture_check, phase, config->section.position,
                          planner->diagnostics);
}

void plan_stanzas(struct planner *planner, const struct phase_config *config, struct phase *phase,
                  struct arrangement *arrangement)
{
    const struct workload_config *top = planner->config;
    if (!arrangement->phase)
        arrange(planner, config, phase, arrangement);
    phase->sequence = arrangement->phase->sequence;
    phase->keeps_users = keeps_users(config, arrangement);
    if (arrangement->needs_flow || phase->keeps_users || phase->stanzas.count > 0 ||
        phase->ends_stanza_on_failure || top->keeps_cookies)
        phase->flow = phase->stanzas.count ? phase->stanzas.items->flow : arrangement->flow;
    phase->keeps_cookies = phase->flow && (top->keeps_cookies || !GIVEN(top, keeps_cookies));
}
