#include "load/result/merge.h"

#include "base/clock.h"
#include "base/memory.h"
#include "config/value/units.h"
#include "load/result/settings_difference.h"

#define TOLERATED_SKEW_NS (100 * MILLISECOND)

enum { MOST_NAMED_SHARDS = 20 };

static int check_settings(const struct merge_input *a, const struct merge_input *b,
                          struct problem *problem)
{
    /* These change neither what is sent nor how fast. */
    static const char *const incidental[] = {"seed",     "workers",    "shard",
                                             "start_at", "thresholds", NULL};
    TEXT(differences);
    settings_write_differences(&differences, a->result->settings, b->result->settings, incidental);
    if (differences.size == 0)
        return 0;
    return problem_set(problem, -EINVAL, "the settings differ between %s and %s: %s", a->path,
                       b->path, differences.data);
}

static int check_part(const struct merge_input *a, const struct merge_input *b,
                      const struct result_part *part, struct problem *problem)
{
    const struct result *result = a->result;
    for (size_t i = 0; i < result->parts.count; i++) {
        const struct result_part *other = &result->parts.items[i];
        if (other->shard != part->shard)
            continue;
        if (result->shard_count > 1)
            return problem_set(problem, -EINVAL, "shard %u of %u is repeated: in %s and in %s",
                               part->shard, result->shard_count, a->path, b->path);
        if (other->started_at_ns == part->started_at_ns && strcmp(other->host, part->host) == 0)
            return problem_set(problem, -EINVAL, "the same run is given twice: in %s and in %s",
                               a->path, b->path);
    }
    return 0;
}

static int check_pair(const struct merge_input *a, const struct merge_input *b,
                      struct problem *problem)
{
    if (a->result->is_search || b->result->is_search)
        return problem_set(problem, -EINVAL, "%s is the result of a search, which cannot be merged",
                           a->result->is_search ? a->path : b->path);
    if (a->result->shard_count != b->result->shard_count)
        return problem_set(problem, -EINVAL, "the number of shards differs: %u in %s, but %u in %s",
                           a->result->shard_count, a->path, b->result->shard_count, b->path);
    for (size_t i = 0; i < b->result->parts.count; i++)
        TRY(check_part(a, b, &b->result->parts.items[i], problem));
    return 0;
}

/* How a result is laid on the time of the one that it joins. */
struct merged_period {
    enum { JOINT_BESIDE, JOINT_AFTER } kind;
    uint64_t offset_ns; /* of its start */
};

static void shift(struct period_stats *figures, uint64_t offset_ns)
{
    figures->start_ns += offset_ns;
    figures->stats.last_due_ns += offset_ns;
    figures->stats.last_sent_ns += offset_ns;
    figures->stats.last_ended_ns += offset_ns;
    figures->stats.last_streamed_ns += offset_ns;
}

static void join_beside(struct period_stats *into, const struct period_stats *from)
{
    uint64_t end_ns = MAX(into->start_ns + into->planned_ns, from->start_ns + from->planned_ns);
    uint64_t sent_ns = MAX(into->start_ns + period_stats_sending_time(into),
                           from->start_ns + period_stats_sending_time(from));
    into->start_ns = MIN(into->start_ns, from->start_ns);
    into->sending_ns = sent_ns - into->start_ns;
    into->planned_ns = end_ns - into->start_ns;
    into->target_rate += from->target_rate;
    op_stats_merge(&into->stats, &from->stats);
}

/* The time between the two is left out, so that a rate is the ops of both over the time of both. */
static void join_after(struct period_stats *into, const struct period_stats *from)
{
    uint64_t sending_ns = period_stats_sending_time(into) + period_stats_sending_time(from);
    uint64_t duration_ns = period_stats_duration(into) + period_stats_duration(from);
    uint64_t streaming_ns = period_stats_streaming_time(into) + period_stats_streaming_time(from);
    uint64_t planned_ns = into->planned_ns + from->planned_ns;
    if (planned_ns > 0)
        into->target_rate +=
            (from->target_rate - into->target_rate) * (double)from->planned_ns / (double)planned_ns;
    into->planned_ns = planned_ns;
    into->sending_ns = sending_ns;
    op_stats_merge(&into->stats, &from->stats);
    into->stats.last_due_ns = into->start_ns + planned_ns;
    into->stats.last_sent_ns = into->start_ns + sending_ns;
    into->stats.last_ended_ns = into->start_ns + duration_ns;
    into->stats.last_streamed_ns = into->start_ns + streaming_ns;
}

static void join(struct period_stats *into, struct period_stats *from, struct merged_period joint)
{
    shift(from, joint.offset_ns);
    if (period_stats_duration(into) == 0)
        into->start_ns = from->start_ns;
    (joint.kind == JOINT_BESIDE ? join_beside : join_after)(into, from);
}

/* It is nearly always where the other result has it. */
static struct per_op_stats *op_named(struct phase_result *phase, const char *name,
                                     size_t likely_index)
{
    if (likely_index < phase->ops.count && strcmp(phase->ops.items[likely_index].name, name) == 0)
        return &phase->ops.items[likely_index];
    for (size_t i = 0; i < phase->ops.count; i++)
        if (strcmp(phase->ops.items[i].name, name) == 0)
            return &phase->ops.items[i];
    phase->ops.items =
        must(reallocarray(phase->ops.items, phase->ops.count + 1, sizeof *phase->ops.items));
    struct per_op_stats *op = memset(&phase->ops.items[phase->ops.count++], 0, sizeof *op);
    op->name = name;
    return op;
}

/* A run that ended early lacks its later phases. */
static struct phase_result *phase_named(struct result *result, const char *name)
{
    for (size_t i = 0; i < result->phases.count; i++)
        if (strcmp(result->phases.items[i].name, name) == 0)
            return &result->phases.items[i];
    return result_new_phase(result, name, 0);
}

static void join_phase(struct result *result, struct phase_result *from, struct merged_period joint)
{
    struct phase_result *into = phase_named(result, from->name);
    into->background = from->background;
    join(&into->all, &from->all, joint);
    journey_list_merge(&into->journeys, &from->journeys);
    for (size_t i = 0; i < from->ops.count; i++) {
        struct per_op_stats *op = op_named(into, from->ops.items[i].name, i);
        op->is_group = from->ops.items[i].is_group;
        join(&op->figures, &from->ops.items[i].figures, joint);
    }
}

static void join_findings(struct result *into, const struct result *from)
{
    into->outcome = MAX(into->outcome, from->outcome);
    for (size_t i = 0; i < from->parts.count; i++)
        result_add_part(into, from->parts.items[i]);
    for (size_t i = 0; i < from->warning_count; i++)
        result_warn(into, from->warnings[i].code, "%s", from->warnings[i].problem.text);
    for (size_t i = 0; i < from->stops.count; i++) {
        const struct result_stop *stop = &from->stops.items[i];
        result_add_stop(into, stop->phase, stop->text, stop->fails);
    }
}

static void join_result(struct result *into, struct result *from)
{
    struct merged_period joint = {JOINT_BESIDE, from->started_at_ns - into->started_at_ns};
    if (into->shard_count == 1)
        joint = (struct merged_period){JOINT_AFTER,
                                       into->all.start_ns + period_stats_duration(&into->all)};
    join(&into->all, &from->all, joint);
    for (size_t i = 0; i < from->phases.count; i++)
        join_phase(into, &from->phases.items[i], joint);
    series_merge_at(&into->series, &from->series, joint.offset_ns);
    join_findings(into, from);
    if (into->replay && from->replay)
        replay_stats_merge(into->replay, from->replay,
                           joint.kind == JOINT_BESIDE ? REPLAY_OTHER_SHARD : REPLAY_OTHER_RUN);
    for (size_t i = 0; i < from->controls.count; i++) {
        struct control_change change = from->controls.items[i];
        change.at_ns += joint.offset_ns;
        result_add_control(into, change);
    }
}

/* A warning's figures are those of one input, and which shards are missing is about to change. */
static void attribute_warnings(const struct merge_input *input)
{
    struct result *result = input->result;
    size_t count = result->warning_count;
    result->warning_count = 0;
    for (size_t i = 0; i < count; i++) {
        struct result_warning warning = result->warnings[i];
        if (strcmp(warning.code, "shards_missing") != 0)
            result_warn(result, warning.code, "In %s: %s", input->path, warning.problem.text);
    }
}

static int by_start(const void *a, const void *b)
{
    uint64_t a_ns = ((const struct merge_input *)a)->result->started_at_ns;
    uint64_t b_ns = ((const struct merge_input *)b)->result->started_at_ns;
    return (a_ns > b_ns) - (a_ns < b_ns);
}

static void check_skew(struct result *first, const struct result *last)
{
    uint64_t skew_ns = last->started_at_ns - first->started_at_ns;
    if (first->shard_count > 1 &&
        skew_ns > MAX(TOLERATED_SKEW_NS, period_stats_duration(&first->all) / 20))
        result_warn(first, "shards_apart",
                    "The shards started %s apart, so the server did not have their whole load "
                    "all the time. Use --start-at, and check the clocks.",
                    duration_format(skew_ns).text);
}

int results_merge(struct merge_input *inputs, size_t count, struct problem *problem)
{
    for (size_t i = 1; i < count; i++) {
        for (size_t j = 0; j < i; j++)
            TRY(check_pair(&inputs[j], &inputs[i], problem));
        TRY(check_settings(&inputs[0], &inputs[i], problem));
    }
    qsort(inputs, count, sizeof *inputs, by_start);
    for (size_t i = 0; i < count; i++)
        attribute_warnings(&inputs[i]);

    struct result *whole = inputs[0].result;
    check_skew(whole, inputs[count - 1].result);
    for (size_t i = 1; i < count; i++)
        join_result(whole, inputs[i].result);
    if (whole->parts.count == whole->shard_count) {
        whole->shard = 0;
        whole->shard_count = 1;
    }
    return 0;
}

static bool has_shard(const struct result *result, unsigned shard)
{
    for (size_t i = 0; i < result->parts.count; i++)
        if (result->parts.items[i].shard == shard)
            return true;
    return false;
}

bool result_warn_of_missing_shards(struct result *result)
{
    if (result->parts.count >= result->shard_count)
        return false;
    size_t missing = result->shard_count - result->parts.count;
    TEXT(list);
    for (unsigned shard = 0, named = 0; named < MIN(missing, MOST_NAMED_SHARDS); shard++)
        if (!has_shard(result, shard))
            text_format(&list, "%s%u", named++ ? ", " : "", shard);
    result_warn(result, "shards_missing",
                "Missing: shard%s %s%s of %u. These figures are only part of the run's.",
                missing > 1 ? "s" : "", (char *)must(list.data),
                missing > MOST_NAMED_SHARDS ? ", ..." : "", result->shard_count);
    return true;
}
