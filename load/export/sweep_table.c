#include "load/export/sweep_table.h"

#include "config/value/units.h"
#include "load/util/printable.h"

#define CELL " %9s"

enum { LEAST_LABEL_WIDTH = 6, MOST_LABEL_WIDTH = 30 };

static size_t width_of(const char *label)
{
    return MIN(utf8_length(slice_of(label)), MOST_LABEL_WIDTH);
}

static void add_label(struct text *into, const char *label, size_t width)
{
    text_add_printable(into, slice_of(label));
    text_format(into, "%*s", (int)(width - width_of(label)), "");
}

static void add_figures(struct text *into, const struct result *result, enum strictness strictness)
{
    static const double percents[] = {50, 90, 99, 100};
    const struct op_stats *stats = &result->all.stats;
    text_format(into, " %10.1f %7.2f%%", period_stats_ok_rate(&result->all),
                100 * op_stats_error_rate(stats));
    for (size_t i = 0; i < COUNT_OF(percents); i++)
        text_format(into, CELL,
                    stats->response.count
                        ? duration_format(histogram_percentile(&stats->response, percents[i])).text
                        : "-");
    text_format(into, "  %s", status_word(result_status(result, strictness)));
    if (result->max_rate > 0)
        text_format(into, ", up to %.1f ops/s", result->max_rate);
    for (size_t i = 0; i < result->warning_count; i++) {
        text_add(into, SLICE(", "));
        text_add_printable(into, slice_of(result->warnings[i].code));
    }
    text_add(into, SLICE("\n"));
}

void sweep_table_write(struct text *into, const struct sweep *sweep, enum strictness strictness)
{
    size_t width = MAX(width_of(sweep->name), LEAST_LABEL_WIDTH);
    for (size_t i = 0; i < sweep->count; i++)
        width = MAX(width, width_of(sweep->runs[i].value));
    add_label(into, sweep->name, width);
    text_format(into, " %10s %8s" CELL CELL CELL CELL "\n", "ok/s", "errors", "p50", "p90", "p99",
                "max");
    for (size_t i = 0; i < sweep->count; i++) {
        add_label(into, sweep->runs[i].value, width);
        add_figures(into, sweep->runs[i].result, strictness);
    }
}
