#include "load/export/markdown.h"

#include "config/value/units.h"
#include "load/util/printable.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

/* Sites limit the size of a comment. The JSON result has the rest. */
enum { MOST_ROWS = 50 };

#define FIGURE_HEADINGS " Ops | ok/s | Errors | p50 | p90 | p99 | Max |"
#define FIGURE_RULES "--:|--:|--:|--:|--:|--:|--:|"

static bool is_word_character(char byte)
{
    return isalnum((unsigned char)byte);
}

/* Leaves alone what is harmless where it stands, so that `status_503` and `p99<50ms` can be read
 * and searched for in the file itself. */
static bool needs_backslash(char before, const char *at)
{
    switch (*at) {
    case '_':
        return !is_word_character(before) || !is_word_character(at[1]);
    case ':':
        return at[1] == '/' || isalpha((unsigned char)at[1]); /* a link, or an emoji */
    case '.':
        return ascii_lower(before) == 'w'; /* www. begins a link */
    default:
        return strchr("\\`*[]|~$#", *at);
    }
}

static void add_escaped(struct text *into, const char *raw)
{
    TEXT(printable);
    text_add_printable(&printable, slice_of(raw));
    char before = ' ';
    for (const char *at = printable.data; at && *at; before = *at++) {
        if (*at == '&')
            text_add(into, SLICE("&amp;"));
        else if (*at == '<' && at[1] != ' ' && at[1] != '=' && !isdigit((unsigned char)at[1]))
            text_add(into, SLICE("&lt;"));
        else if (*at == '@')
            text_add(into, SLICE("@&#8203;")); /* with a space of no width, it notifies nobody */
        else
            text_format(into, "%s%c", needs_backslash(before, at) ? "\\" : "", *at);
    }
}

static void add_cell(struct text *into, const char *raw)
{
    text_add(into, SLICE(" "));
    add_escaped(into, raw);
    text_add(into, SLICE(" |"));
}

static void add_figures(struct text *into, const struct period_stats *figures)
{
    static const double percents[] = {50, 90, 99, 100};
    const struct op_stats *stats = &figures->stats;
    text_format(into, " %" PRIu64 " | %.1f | %.2f%% |", op_stats_total(stats),
                period_stats_ok_rate(figures), 100 * op_stats_error_rate(stats));
    for (size_t i = 0; i < COUNT_OF(percents); i++)
        text_format(into, " %s |",
                    stats->response.count
                        ? duration_format(histogram_percentile(&stats->response, percents[i])).text
                        : "-");
}

static void add_rest(struct text *into, size_t rows)
{
    if (rows > MOST_ROWS)
        text_format(into, "\nThe JSON result has %zu more.\n", rows - MOST_ROWS);
}

typedef void row_writer(struct text *into, const char *name, const struct period_stats *figures,
                        size_t *rows);

/* Returns the number of rows, with those that had no room. */
static size_t add_rows(struct text *into, const struct result *result, row_writer *write)
{
    size_t rows = 0;
    for (size_t i = 0; i < result->phases.count; i++) {
        const struct phase_result *phase = &result->phases.items[i];
        for (size_t j = 0; j < phase->ops.count; j++) {
            TEXT(name);
            if (result->phases.count > 1)
                text_format(&name, "%s.", phase->name);
            text_add(&name, slice_of(phase->ops.items[j].name));
            write(into, name.data ?: "", &phase->ops.items[j].figures, &rows);
        }
    }
    return rows;
}

static void add_op_row(struct text *into, const char *name, const struct period_stats *figures,
                       size_t *rows)
{
    if (op_stats_total(&figures->stats) == 0 || ++*rows > MOST_ROWS)
        return;
    text_add(into, SLICE("|"));
    add_cell(into, name);
    add_figures(into, figures);
    text_add(into, SLICE("\n"));
}

static void add_ops(struct text *into, const struct result *result)
{
    text_add(into, SLICE("\n| Op |" FIGURE_HEADINGS "\n|---|" FIGURE_RULES "\n"));
    size_t rows = add_rows(into, result, add_op_row);
    if (rows != 1) {
        text_add(into, SLICE("| **All** |"));
        add_figures(into, &result->all);
        text_add(into, SLICE("\n"));
    }
    add_rest(into, rows);
}

static void add_stream_row(struct text *into, const char *name, const struct period_stats *figures,
                           size_t *rows)
{
    const struct op_stats *stats = &figures->stats;
    if (!op_stats_has(stats, TIMING_FIRST_EVENT) || ++*rows > MOST_ROWS)
        return;
    text_add(into, SLICE("|"));
    add_cell(into, name);
    text_format(into, " %" PRIu64 " | %.1f |", op_stats_events(stats),
                period_stats_event_rate(figures));
    for (enum timing timing = TIMING_FIRST_EVENT; timing <= TIMING_EVENT_GAP; timing++) {
        const struct histogram *times = op_stats_histogram(stats, timing);
        text_format(into, " %s | %s |",
                    times->count ? duration_format(histogram_percentile(times, 50)).text : "-",
                    times->count ? duration_format(histogram_percentile(times, 99)).text : "-");
    }
    text_add(into, SLICE("\n"));
}

static void add_streams(struct text *into, const struct result *result)
{
    TEXT(lines);
    size_t rows = add_rows(&lines, result, add_stream_row);
    if (lines.size > 0)
        text_format(into,
                    "\n| Stream | Events | Events/s | First event p50 | p99 | Gap p50 | p99 |\n"
                    "|---|--:|--:|--:|--:|--:|--:|\n%s",
                    lines.data);
    add_rest(into, rows);
}

static void add_failure_rows(struct text *into, const char *name,
                             const struct period_stats *figures, size_t *rows)
{
    const struct examples *failures = &figures->stats.failures;
    for (size_t i = 0; i < failures->count; i++) {
        if (++*rows > MOST_ROWS)
            continue;
        text_add(into, SLICE("|"));
        add_cell(into, name);
        text_format(into, " %" PRIu64 " |", failures->items[i].count);
        add_cell(into, failures->items[i].detail ?: "");
        text_add(into, SLICE("\n"));
    }
}

static void add_failures(struct text *into, const struct result *result)
{
    TEXT(lines);
    size_t rows = add_rows(&lines, result, add_failure_rows);
    if (lines.size > 0)
        text_format(into, "\n| Op | Count | Sample of a failure |\n|---|--:|---|\n%s", lines.data);
    add_rest(into, rows);
}

static void add_status_cell(struct text *into, unsigned status)
{
    if (status)
        text_format(into, " %u |", status);
    else
        add_cell(into, "none");
}

static void add_status_changes(struct text *into, const struct replay_stats *replay)
{
    struct status_changes changes = replay_stats_changes(replay);
    if (changes.count > 0)
        text_add(into, SLICE("\n| Changed status | Requests | Logged | Replayed |\n"
                             "|---|--:|--:|--:|\n"));
    for (size_t i = 0; i < MIN(changes.count, (size_t)MOST_ROWS); i++) {
        const struct status_change *change = &changes.items[i];
        text_add(into, SLICE("|"));
        add_cell(into, change->group);
        text_format(into, " %" PRIu64 " |", change->pair.count);
        add_status_cell(into, change->pair.logged);
        add_status_cell(into, change->pair.replayed);
        text_add(into, SLICE("\n"));
    }
    add_rest(into, changes.count);
    free(changes.items);
}

static void add_verdicts(struct text *into, const struct verdict *verdicts, size_t count)
{
    text_add(into, SLICE("\n| Verdict | Kind | Check | Found |\n|---|---|---|---|\n"));
    for (const struct verdict *verdict = verdicts; verdict < verdicts + count; verdict++) {
        bool is_remark =
            strcmp(verdict->kind, "warning") == 0 || strcmp(verdict->kind, "stop") == 0;
        if (verdict->status == EXIT_STATUS_OK)
            text_format(into, "| %s | %s |", is_remark ? "noted" : "passed", verdict->kind);
        else
            text_format(into, "| **%s** | %s |", status_word(verdict->status), verdict->kind);
        add_cell(into, verdict->name);
        add_cell(into, verdict->text);
        text_add(into, SLICE("\n"));
    }
}

static void add_curve(struct text *into, const struct sweep *sweep, enum strictness strictness)
{
    text_add(into, SLICE("\n|"));
    add_cell(into, sweep->name);
    text_add(into, SLICE(FIGURE_HEADINGS " Verdict |\n|---|" FIGURE_RULES "---|\n"));
    for (const struct sweep_run *run = sweep->runs; run < sweep->runs + sweep->count; run++) {
        text_add(into, SLICE("|"));
        add_cell(into, run->value);
        add_figures(into, &run->result->all);
        text_format(into, " %s |\n", status_word(result_status(run->result, strictness)));
    }
}

static void add_run(struct text *into, const struct sweep *sweep, const struct sweep_run *run,
                    enum strictness strictness)
{
    ARENA(arena, 1024);
    TEXT(label);
    sweep_add_label(&label, sweep, run);
    if (label.data) {
        text_add(into, SLICE("\n### "));
        add_escaped(into, label.data);
        text_add(into, SLICE("\n"));
    }
    struct verdicts verdicts = verdicts_of(run->result, strictness, &arena);
    add_verdicts(into, verdicts.items, verdicts.count);
    add_ops(into, run->result);
    add_streams(into, run->result);
    if (run->result->replay)
        add_status_changes(into, run->result->replay);
    add_failures(into, run->result);
}

void markdown_write(struct text *into, const struct sweep *sweep, enum strictness strictness)
{
    text_format(into, "## weft load: %s\n", status_word(sweep_status(sweep, strictness)));
    const json_t *settings = sweep->count ? sweep->runs[0].result->settings : NULL;
    const char *url = json_string_value(json_object_get(settings, "url"));
    if (url) {
        text_add(into, SLICE("\nTarget: "));
        add_escaped(into, url);
        text_add(into, SLICE("\n"));
    }
    if (sweep->broke_off)
        add_verdicts(into, &verdict_broke_off, 1);
    if (sweep->name && sweep->count > 0)
        add_curve(into, sweep, strictness);
    for (size_t i = 0; i < sweep->count; i++)
        add_run(into, sweep, &sweep->runs[i], strictness);
}
