#include "load/report/summary_errors.h"

#include "config/value/units.h"
#include "http/grpc.h"
#include "http/message.h"
#include "load/report/summary_tables.h"

#include <inttypes.h>

/* Of one error's samples, and of skipped ops. The JSON result has the rest. */
enum { MOST_LINES = 12 };

/* Lists the samples of one error, op by op. */
struct listing {
    const struct result *result;
    struct op_example error;
    unsigned depth; /* how many to take of each check */
    unsigned count;
    struct text lines;
};

static void add_op_name(struct text *into, const struct result *result,
                        const struct phase_result *phase, const struct per_op_stats *op)
{
    if (result->phases.count > 1)
        text_format(into, "%s.", phase->name);
    text_format(into, "%s", op->name);
}

static bool is_of(const struct op_example *example, const struct op_example *error)
{
    return example->cause == error->cause && example->status == error->status;
}

static void list_op(struct listing *listing, const struct phase_result *phase,
                    const struct per_op_stats *op)
{
    const struct examples *examples = &op->figures.stats.failures;
    for (size_t i = 0; i < examples->count; i++) {
        const struct op_example *example = &examples->items[i];
        if (!is_of(example, &listing->error) || examples_rank(examples, i) >= listing->depth ||
            ++listing->count > MOST_LINES)
            continue;
        TEXT(words);
        add_op_name(&words, listing->result, phase, op);
        text_format(&words, " (%" PRIu64 "): %s", example->count, example->detail);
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
static void add_examples(struct text *into, const struct result *result, struct op_example error)
{
    struct listing listing = {result, error, .depth = EXAMPLES_PER_CHECK};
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
static bool has_one_detail(const struct op_stats *stats, enum error_kind cause)
{
    for (size_t i = 0; i < stats->failures.count; i++) {
        const struct op_example *example = &stats->failures.items[i];
        if (example->cause == cause && example->count < stats->causes[cause].count)
            return false;
    }
    return true;
}

static void add_cause(struct text *into, const struct result *result, enum error_kind cause)
{
    const struct op_stats *stats = &result->all.stats;
    const struct error_kind_info *info = error_kind_info(cause);
    bool is_uniform = has_one_detail(stats, cause);
    const char *detail = is_uniform ? stats->causes[cause].detail : NULL;
    TEXT(words);
    text_format(&words, "%s (%" PRIu64 "): %s%s%s.", info->class_name, stats->causes[cause].count,
                info->meaning, detail ? ": " : "", detail ? detail : "");
    if (info->hint)
        text_format(&words, " %s", info->hint);
    summary_add_paragraph(into, "Error", text_slice(&words));
    if (!is_uniform)
        add_examples(into, result, (struct op_example){.cause = cause});
}

static void add_status(struct text *into, const struct result *result, unsigned status,
                       uint64_t count)
{
    TEXT(words);
    text_format(&words, "%s (%" PRIu64 "): ", status_class(status).text, count);
    if (status_is_http(status))
        text_format(&words, "The server answered %u %.*s", status,
                    SLICE_FORMAT(http_status_reason(status)));
    else if (status_is_grpc(status))
        text_format(&words, "The call ended with %s (%u)", grpc_code_name(status - STATUS_GRPC),
                    status - STATUS_GRPC);
    else
        text_add(&words, SLICE("The server closed the WebSocket"));
    summary_add_paragraph(into, "Error", text_slice(&words));
    add_examples(into, result, (struct op_example){.status = status});
}

void summary_add_errors(struct text *into, const struct result *result)
{
    const struct op_stats *stats = &result->all.stats;
    for (enum error_kind cause = ERROR_KIND_NONE + 1; cause < ERROR_KIND_COUNT; cause++)
        if (stats->causes[cause].count > 0)
            add_cause(into, result, cause);
    COUNTS_FOR_EACH(status, &stats->bad_statuses)
        add_status(into, result, status.key, status.count);
}

static void add_skipped_op(struct text *into, const struct result *result,
                           const struct phase_result *phase, const struct per_op_stats *op)
{
    const struct op_stats *stats = &op->figures.stats;
    TEXT(words);
    add_op_name(&words, result, phase, op);
    text_format(&words, " (%" PRIu64 " of %" PRIu64 ")", stats->skipped, op_stats_total(stats));
    for (size_t i = 0; i < stats->skip_reasons.count; i++) {
        const struct op_example *reason = &stats->skip_reasons.items[i];
        text_format(&words, "%s %s", i ? ";" : ":", reason->detail);
        if (reason->count < stats->skipped)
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
            if (phase->ops.items[j].figures.stats.skipped > 0 && ++count <= MOST_LINES)
                add_skipped_op(into, result, phase, &phase->ops.items[j]);
    }
    add_rest(into, count);
}
