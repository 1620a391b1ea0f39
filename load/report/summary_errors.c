#include "load/report/summary_errors.h"

#include "config/value/units.h"
#include "load/report/summary_tables.h"

#include <inttypes.h>

/* Of one error's samples, and of skipped ops. The JSON result has the rest. */
enum { MOST_LINES = 12 };

/* Lists the samples of one error, op by op. */
struct listing {
    const struct result *result;
    struct op_sample error;
    unsigned depth; /* how many to take of each check */
    unsigned count;
    struct text lines;
};

static void add_op_name(struct text *into, const struct result *result,
                        const struct phase_result *phase, const struct op_figures *op)
{
    if (result->phases.count > 1)
        text_format(into, "%s.", phase->name);
    text_format(into, "%s", op->name);
}

static bool is_of(const struct op_sample *sample, const struct op_sample *error)
{
    return sample->cause == error->cause && sample->status == error->status;
}

static void list_op(struct listing *listing, const struct phase_result *phase,
                    const struct op_figures *op)
{
    const struct samples *samples = &op->figures.tally.failures;
    for (size_t i = 0; i < samples->count; i++) {
        const struct op_sample *sample = &samples->items[i];
        if (!is_of(sample, &listing->error) || samples_rank(samples, i) >= listing->depth ||
            ++listing->count > MOST_LINES)
            continue;
        TEXT(words);
        add_op_name(&words, listing->result, phase, op);
        text_format(&words, " (%" PRIu64 "): %s", sample->count, sample->detail);
        summary_add_paragraph(&listing->lines, "  sample", text_slice(&words));
    }
}

static void list_ops(struct listing *listing)
{
    for (size_t i = 0; i < listing->result->phases.count; i++) {
        const struct phase_result *phase = &listing->result->phases.items[i];
        for (size_t j = 0; j < phase->ops.count; j++)
            list_op(listing, phase, &phase->ops.items[j]);
    }
}

static void add_rest(struct text *into, unsigned count)
{
    if (count <= MOST_LINES)
        return;
    TEXT(words);
    text_format(&words, "and %u more, which --json lists", count - MOST_LINES);
    summary_add_paragraph(into, "", text_slice(&words));
}

/* If they do not all fit, it shows fewer of each check rather than fewer checks. */
static void add_samples(struct text *into, const struct result *result, struct op_sample error)
{
    struct listing listing = {result, error, .depth = SAMPLES_A_CHECK};
    for (list_ops(&listing); listing.count > MOST_LINES && listing.depth > 1; list_ops(&listing)) {
        text_release(&listing.lines);
        listing = (struct listing){result, error, .depth = listing.depth - 1};
    }
    if (listing.lines.size > 0)
        text_add(into, text_slice(&listing.lines));
    text_release(&listing.lines);
    add_rest(into, listing.count);
}

/* Whether the cause's first detail is true of all its failures, as far as the samples tell. */
static bool has_one_detail(const struct tally *tally, enum cause cause)
{
    for (size_t i = 0; i < tally->failures.count; i++) {
        const struct op_sample *sample = &tally->failures.items[i];
        if (sample->cause == cause && sample->count < tally->causes[cause].count)
            return false;
    }
    return true;
}

static void add_cause(struct text *into, const struct result *result, enum cause cause)
{
    const struct tally *tally = &result->all.tally;
    const struct cause_info *info = cause_info(cause);
    bool is_uniform = has_one_detail(tally, cause);
    const char *detail = is_uniform ? tally->causes[cause].detail : NULL;
    TEXT(words);
    text_format(&words, "%s (%" PRIu64 "): %s%s%s.", info->class_name, tally->causes[cause].count,
                info->meaning, detail ? ": " : "", detail ? detail : "");
    if (info->hint)
        text_format(&words, " %s", info->hint);
    summary_add_paragraph(into, "Error", text_slice(&words));
    if (!is_uniform)
        add_samples(into, result, (struct op_sample){.cause = cause});
}

static void add_status(struct text *into, const struct result *result, unsigned status,
                       uint64_t count)
{
    TEXT(words);
    text_format(&words, "status_%u (%" PRIu64 "): The server answered %u %.*s", status, count,
                status, SLICE_FORMAT(http_status_reason(status)));
    summary_add_paragraph(into, "Error", text_slice(&words));
    add_samples(into, result, (struct op_sample){.status = status});
}

void summary_add_errors(struct text *into, const struct result *result)
{
    const struct tally *tally = &result->all.tally;
    for (enum cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++)
        if (tally->causes[cause].count > 0)
            add_cause(into, result, cause);
    COUNTS_FOR_EACH(status, &tally->bad_statuses)
        add_status(into, result, status.key, status.count);
}

static void add_skipped_op(struct text *into, const struct result *result,
                           const struct phase_result *phase, const struct op_figures *op)
{
    const struct tally *tally = &op->figures.tally;
    TEXT(words);
    add_op_name(&words, result, phase, op);
    text_format(&words, " (%" PRIu64 " of %" PRIu64 ")", tally->skipped, tally_total(tally));
    for (size_t i = 0; i < tally->skip_reasons.count; i++) {
        const struct op_sample *reason = &tally->skip_reasons.items[i];
        text_format(&words, "%s %s", i ? ";" : ":", reason->detail);
        if (reason->count < tally->skipped)
            text_format(&words, " (%" PRIu64 ")", reason->count);
    }
    summary_add_paragraph(into, "Skipped", text_slice(&words));
}

void summary_add_skips(struct text *into, const struct result *result)
{
    unsigned count = 0;
    for (size_t i = 0; i < result->phases.count; i++) {
        const struct phase_result *phase = &result->phases.items[i];
        for (size_t j = 0; j < phase->ops.count; j++)
            if (phase->ops.items[j].figures.tally.skipped > 0 && ++count <= MOST_LINES)
                add_skipped_op(into, result, phase, &phase->ops.items[j]);
    }
    add_rest(into, count);
}
