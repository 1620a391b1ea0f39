#include "load/compare/report.h"

#include "base/memory.h"

#include <stdio.h>

static const char *verdict_of(const struct metric_change *compared)
{
    if (!change_is_evident(&compared->change))
        return "no evidence";
    bool rose = compared->change.estimate > 0;
    return rose == (compared->metric.kind == METRIC_REF_RATE) ? "better" : "worse";
}

static bool any_is_evident(const struct compare_report *report)
{
    for (size_t i = 0; i < report->measures.count; i++)
        if (change_is_evident(&report->measures.items[i].change))
            return true;
    return false;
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
    text_format(into, "%-*s %11s %11s %9s  %9s to %-9s  %s\n", width, compared->metric.name,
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

void compare_report_write_text(struct text *into, const struct compare_report *report)
{
    int width = 0;
    for (size_t i = 0; i < report->measures.count; i++)
        width = MAX(width, (int)strlen(report->measures.items[i].metric.name));
    text_format(into,
                "%zu runs before, %zu after. The intervals hold together with %g%% confidence.\n\n",
                report->runs->sides[SIDE_BEFORE].count, report->runs->sides[SIDE_AFTER].count,
                100 * (1 - FALSE_ALARM_RATE));
    text_format(into, "%*s %11s %11s %9s  %15s\n", width, "", "before", "after", "change",
                "interval");
    for (size_t i = 0; i < report->measures.count; i++)
        write_row(into, &report->measures.items[i], width);
    text_format(into, "\n%s\n",
                any_is_evident(report) ? "The two sides differ."
                                       : "There is no evidence of a difference.");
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
    return json_pack("{ss sf sf ss sf sf so? ss}", "unit", unit, "before", change->before * scale,
                     "after", change->after * scale, "change_unit", is_ratio ? "%" : "points",
                     "change", change->estimate * 100, "low", change->low * 100, "high",
                     json_real(change->high * 100), "verdict", verdict_of(compared));
}

void compare_report_write_json(struct text *into, const struct compare_report *report)
{
    json_t *measures = must(json_object()), *rules = must(json_array());
    for (size_t i = 0; i < report->measures.count; i++)
        json_object_set_new(measures, report->measures.items[i].metric.name,
                            metric_change_json(&report->measures.items[i]));
    for (size_t i = 0; i < report->rules.count; i++)
        json_array_append_new(rules, json_pack("{ss sb}", "condition", report->rules.items[i].text,
                                               "tripped",
                                               regression_limit_fails(&report->rules.items[i])));
    json_t *json =
        must(json_pack("{si sf s{si si} sb so so}", "format", 1, "confidence", 1 - FALSE_ALARM_RATE,
                       "runs", "before", (int)report->runs->sides[SIDE_BEFORE].count, "after",
                       (int)report->runs->sides[SIDE_AFTER].count, "differs",
                       any_is_evident(report), "measures", measures, "fail_if", rules));
    char *dump = must(json_dumps(json, JSON_REAL_PRECISION(6)));
    text_format(into, "%s\n", dump);
    free(dump);
    json_decref(json);
}
