#include "load/compare/report.h"

#include "base/memory.h"
#include "load/util/json_build.h"

#include <stdio.h>

static const char *verdict_of(const struct metric_change *compared)
{
    if (!change_is_evident(&compared->change))
        return "no evidence";
    bool rose = compared->change.estimate > 0;
    if (compared->metric.measure)
        return rose ? "higher" : "lower";
    return rose == metric_ref_is_rate(&compared->metric) ? "better" : "worse";
}

static bool any_is_evident(const struct metric_change *rows, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (change_is_evident(&rows[i].change))
            return true;
    return false;
}

static bool totals_differ(const struct compare_report *report)
{
    return any_is_evident(report->measures.items, report->measures.count);
}

static struct metric_text format_change(const struct metric_change *compared, double change)
{
    struct metric_text made;
    (void)snprintf(made.text, sizeof made.text,
                   metric_change_is_ratio(compared) ? "%+.1f%%" : "%+.2fpt", change * 100);
    return made;
}

static void write_row(struct text *into, const struct metric_change *compared, int width)
{
    const struct change *change = &compared->change;
    text_add_printable(into, slice_of(compared->metric.name));
    text_format(into, "%*s %11s %11s %9s  %9s to %-9s  %s\n",
                width - (int)utf8_length(slice_of(compared->metric.name)), "",
                metric_ref_format(&compared->metric, change->before).text,
                metric_ref_format(&compared->metric, change->after).text,
                format_change(compared, change->estimate).text,
                format_change(compared, change->low).text,
                format_change(compared, change->high).text, verdict_of(compared));
}

static void write_fail_if(struct text *into, const struct regression_limit *rule)
{
    const struct metric_change *compared = rule->compared;
    double worst = rule->direction > 0 ? compared->change.high : compared->change.low;
    text_format(into, "%s %s: the change is %s", regression_limit_fails(rule) ? "FAILED" : "Passed",
                rule->text, format_change(compared, compared->change.estimate).text);
    if (!regression_limit_fails(rule) && rule->direction * worst > rule->limit)
        text_format(into, ", but these runs cannot rule out %s; more runs would narrow that",
                    format_change(compared, worst).text);
    text_add(into, SLICE("\n"));
}

static void write_table(struct text *into, const struct metric_change *rows, size_t count)
{
    int width = 0;
    for (size_t i = 0; i < count; i++)
        width = MAX(width, (int)utf8_length(slice_of(rows[i].metric.name)));
    text_format(into, "%*s %11s %11s %9s  %15s\n", width, "", "before", "after", "change",
                "interval");
    for (size_t i = 0; i < count; i++)
        write_row(into, &rows[i], width);
}

static const char *conclusion_of(const struct compare_report *report)
{
    if (totals_differ(report))
        return "The two sides differ.";
    return any_is_evident(report->details.items, report->details.count)
               ? "There is no evidence of a difference in the totals, but some details differ."
               : "There is no evidence of a difference.";
}

void compare_report_write_text(struct text *into, const struct compare_report *report)
{
    text_format(into,
                "%zu runs before, %zu after. The intervals hold together with %g%% confidence.\n\n",
                report->runs->sides[SIDE_BEFORE].count, report->runs->sides[SIDE_AFTER].count,
                100 * (1 - FALSE_ALARM_RATE));
    write_table(into, report->measures.items, report->measures.count);
    if (report->details.count > 0) {
        text_add(into,
                 SLICE("\nIn detail, with the same confidence for this table by itself:\n\n"));
        write_table(into, report->details.items, report->details.count);
    }
    text_format(into, "\n%s\n", conclusion_of(report));
    for (size_t i = 0; i < report->rules.count; i++)
        write_fail_if(into, &report->rules.items[i]);
}

static json_t *metric_change_json(const struct metric_change *compared)
{
    const struct change *change = &compared->change;
    bool is_time = metric_ref_dimension(&compared->metric) == DIMENSION_TIME;
    bool is_ratio = metric_change_is_ratio(compared);
    double scale = is_time ? 1000 : is_ratio ? 1 : 100;
    const char *unit = is_time ? "ms" : is_ratio ? "ops/s" : "%";
    if (compared->metric.measure)
        unit = "";
    else if (compared->metric.kind == METRIC_REF_RATE && compared->metric.timing == TIMING_STANZA)
        unit = "stanzas/s";
    else if (metric_ref_is_rate(&compared->metric) && compared->metric.timing == TIMING_EVENT_GAP)
        unit = "events/s";
    return json_pack("{ss sf sf ss sf sf so? ss}", "unit", unit, "before", change->before * scale,
                     "after", change->after * scale, "change_unit", is_ratio ? "%" : "points",
                     "change", change->estimate * 100, "low", change->low * 100, "high",
                     json_real(change->high * 100), "verdict", verdict_of(compared));
}

static json_t *table_json(const struct metric_change *rows, size_t count)
{
    json_t *json = json_object();
    for (size_t i = 0; i < count; i++)
        json_put(json, rows[i].metric.name, metric_change_json(&rows[i]));
    return json;
}

void compare_report_write_json(struct text *into, const struct compare_report *report)
{
    json_t *measures = table_json(report->measures.items, report->measures.count);
    json_t *rules = must(json_array());
    for (size_t i = 0; i < report->rules.count; i++)
        json_array_append_new(rules, json_pack("{ss sb}", "condition", report->rules.items[i].text,
                                               "tripped",
                                               regression_limit_fails(&report->rules.items[i])));
    json_t *json =
        must(json_pack("{si sf s{si si} sb so so}", "format", 1, "confidence", 1 - FALSE_ALARM_RATE,
                       "runs", "before", (int)report->runs->sides[SIDE_BEFORE].count, "after",
                       (int)report->runs->sides[SIDE_AFTER].count, "differs", totals_differ(report),
                       "measures", measures, "fail_if", rules));
    json_put(json, "details", table_json(report->details.items, report->details.count));
    char *dump = must(json_dumps(json, JSON_REAL_PRECISION(6)));
    text_format(into, "%s\n", dump);
    free(dump);
    json_decref(json);
}
