#include "load/compare/report.h"

#include "base/memory.h"

#include <stdio.h>

static const char *verdict_of(const struct finding *finding)
{
    if (!change_is_evident(&finding->change))
        return "no evidence";
    bool rose = finding->change.estimate > 0;
    return rose == (finding->figure.kind == FIGURE_RATE) ? "better" : "worse";
}

static bool any_is_evident(const struct findings *findings)
{
    for (size_t i = 0; i < findings->measures.count; i++)
        if (change_is_evident(&findings->measures.items[i].change))
            return true;
    return false;
}

static struct figure_text format_change(const struct finding *finding, double change)
{
    struct figure_text made;
    (void)snprintf(made.text, sizeof made.text, finding_is_ratio(finding) ? "%+.1f%%" : "%+.2fpt",
                   change * 100);
    return made;
}

static void write_row(struct text *into, const struct finding *finding, int width)
{
    const struct change *change = &finding->change;
    text_format(into, "%-*s %11s %11s %9s  %9s to %-9s  %s\n", width, finding->figure.name,
                figure_format(&finding->figure, change->before).text,
                figure_format(&finding->figure, change->after).text,
                format_change(finding, change->estimate).text,
                format_change(finding, change->low).text, format_change(finding, change->high).text,
                verdict_of(finding));
}

static void write_gate(struct text *into, const struct gate *gate)
{
    const struct finding *finding = gate->finding;
    double worst = gate->direction > 0 ? finding->change.high : finding->change.low;
    text_format(into, "%s %s: the change is %s", gate_trips(gate) ? "FAILED" : "Passed", gate->text,
                format_change(finding, finding->change.estimate).text);
    if (!gate_trips(gate) && gate->direction * worst > gate->limit)
        text_format(into, ", but these runs cannot rule out %s; more runs would narrow that",
                    format_change(finding, worst).text);
    text_add(into, SLICE("\n"));
}

void findings_write_text(struct text *into, const struct findings *findings)
{
    int width = 0;
    for (size_t i = 0; i < findings->measures.count; i++)
        width = MAX(width, (int)strlen(findings->measures.items[i].figure.name));
    text_format(into,
                "%zu runs before, %zu after. The intervals hold together with %g%% confidence.\n\n",
                findings->runs->sides[SIDE_BEFORE].count, findings->runs->sides[SIDE_AFTER].count,
                100 * (1 - FALSE_ALARM_RATE));
    text_format(into, "%*s %11s %11s %9s  %15s\n", width, "", "before", "after", "change",
                "interval");
    for (size_t i = 0; i < findings->measures.count; i++)
        write_row(into, &findings->measures.items[i], width);
    text_format(into, "\n%s\n",
                any_is_evident(findings) ? "The two sides differ."
                                         : "There is no evidence of a difference.");
    for (size_t i = 0; i < findings->gates.count; i++)
        write_gate(into, &findings->gates.items[i]);
}

static json_t *finding_json(const struct finding *finding)
{
    const struct change *change = &finding->change;
    bool is_time = figure_measure(&finding->figure) == MEASURE_TIME;
    bool is_ratio = finding_is_ratio(finding);
    double scale = is_time ? 1000 : is_ratio ? 1 : 100;
    const char *unit = is_time ? "ms" : is_ratio ? "ops/s" : "%";
    return json_pack("{ss sf sf ss sf sf so? ss}", "unit", unit, "before", change->before * scale,
                     "after", change->after * scale, "change_unit", is_ratio ? "%" : "points",
                     "change", change->estimate * 100, "low", change->low * 100, "high",
                     json_real(change->high * 100), "verdict", verdict_of(finding));
}

void findings_write_json(struct text *into, const struct findings *findings)
{
    json_t *measures = must(json_object()), *gates = must(json_array());
    for (size_t i = 0; i < findings->measures.count; i++)
        json_object_set_new(measures, findings->measures.items[i].figure.name,
                            finding_json(&findings->measures.items[i]));
    for (size_t i = 0; i < findings->gates.count; i++)
        json_array_append_new(gates,
                              json_pack("{ss sb}", "condition", findings->gates.items[i].text,
                                        "tripped", gate_trips(&findings->gates.items[i])));
    json_t *json =
        must(json_pack("{si sf s{si si} sb so so}", "format", 1, "confidence", 1 - FALSE_ALARM_RATE,
                       "runs", "before", (int)findings->runs->sides[SIDE_BEFORE].count, "after",
                       (int)findings->runs->sides[SIDE_AFTER].count, "differs",
                       any_is_evident(findings), "measures", measures, "fail_if", gates));
    char *dump = must(json_dumps(json, JSON_REAL_PRECISION(6)));
    text_format(into, "%s\n", dump);
    free(dump);
    json_decref(json);
}
