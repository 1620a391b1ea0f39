#include "load/report/live.h"

#include "base/log.h"
#include "base/memory.h"
#include "config/value/units.h"
#include "load/report/rolling_stats.h"
#include "load/report/terminal.h"
#include "load/util/printable.h"

#include <math.h>
#include <stdio.h>

#define FRAME_PERIOD_NS (250 * MILLISECOND)
#define LINE_PERIOD_NS (5 * SECOND)
#define KEEPING_UP 0.9 /* of the target, over a second */

enum { LABEL_WIDTH = 9, BAR_WIDTH = 30, LEAST_BAR_WIDTH = 5, ERROR_LINES = 4, LEVELS = 8 };

struct live {
    bool is_silent, on_terminal;
    struct terminal terminal;
    unsigned serial;
    struct rolling_stats rolling;
};

struct words {
    char text[64];
};

struct live *live_create(void)
{
    struct live *live = must(calloc(1, sizeof *live));
    live->on_terminal = terminal_open(&live->terminal);
    return live;
}

void live_silence(struct live *live)
{
    live->is_silent = true;
    live->on_terminal = false;
}

uint64_t live_period(const struct live *live)
{
    return live->on_terminal ? FRAME_PERIOD_NS : LINE_PERIOD_NS;
}

static struct quantity rate_format(double rate)
{
    if (rate >= 100)
        return count_format((uint64_t)round(rate));
    struct quantity quantity;
    (void)snprintf(quantity.text, sizeof quantity.text, "%.3g", rate);
    return quantity;
}

static struct quantity latency_format(uint64_t latency_ns)
{
    return latency_ns ? duration_format(latency_ns) : (struct quantity){"-"};
}

/* By time or by count, whichever is nearer its end. */
static double share_done(const struct live_frame *frame)
{
    double elapsed_ns = (double)frame->elapsed_ns;
    double by_time = elapsed_ns / fmax(elapsed_ns + (double)frame->left_ns, 1);
    const struct op_stats *stats = &frame->so_far->all.stats;
    double by_count =
        (double)(op_stats_total(stats) + stats->passed_over) / fmax((double)frame->cycles, 1);
    return fmin(fmax(by_time, by_count), 1);
}

static struct words time_words(const char *before, uint64_t duration_ns, const char *after)
{
    struct words words;
    uint64_t seconds = duration_ns / SECOND + (duration_ns % SECOND > 0);
    (void)snprintf(words.text, sizeof words.text, "%s%s%s", before,
                   duration_format(seconds * SECOND).text, after);
    return words;
}

static struct words position_of(const struct live_frame *frame)
{
    if (!frame->so_far)
        return time_words("starts in ", frame->left_ns, "");
    if (frame->state == LIVE_INTERRUPTED)
        return (struct words){"stopping; Ctrl-C again cancels"};
    if (frame->state == LIVE_DRAINING)
        return (struct words){"waiting for the last ops"};
    double share = share_done(frame),
           guess_ns = (double)frame->elapsed_ns * (1 / fmax(share, 1e-9) - 1);
    if (frame->cycles != UNLIMITED && share > 1e-6 && guess_ns < fmin((double)frame->left_ns, 1e18))
        return time_words("about ", (uint64_t)guess_ns, " left");
    return frame->left_ns == NEVER ? time_words("", frame->elapsed_ns, " so far")
                                   : time_words("", frame->left_ns, " left");
}

static void log_frame(const struct live *live, const struct live_frame *frame)
{
    if (!frame->so_far) {
        log_info("%s: %s", frame->phase->name, position_of(frame).text);
        return;
    }
    const struct window_stats *now = &live->rolling.now;
    const struct op_stats *stats = &frame->so_far->all.stats;
    TEXT(more);
    if (frame->users > 0)
        text_format(&more, "; %u user%s", frame->users, plural(frame->users));
    if (op_stats_stanzas(stats) > 0)
        text_format(&more, "; stanzas: %s ok, %s failed",
                    count_format(stats->stanzas[STANZA_OK]).text,
                    count_format(stats->stanzas[STANZA_FAILED]).text);
    if (op_stats_events(stats) > 0)
        text_format(&more, "; %s events/s", rate_format(now->event_rate).text);
    log_info("%s: %s; %s ok/s%s%s, p50 %s, p99 %s; %s ok, %s failed%s", frame->phase->name,
             position_of(frame).text, rate_format(now->ok_rate).text, frame->rate > 0 ? " of " : "",
             frame->rate > 0 ? rate_format(frame->rate).text : "", latency_format(now->p50_ns).text,
             latency_format(now->p99_ns).text, count_format(stats->ok).text,
             count_format(stats->failed).text, more.data ?: "");
}

static void begin_line(struct terminal *terminal, const char *label)
{
    terminal_next_line(terminal);
    terminal_print(terminal, STYLE_FAINT, "%-*s", LABEL_WIDTH, label);
}

static void draw_bar(struct terminal *terminal, double share, unsigned width)
{
    unsigned filled = (unsigned)(share * width);
    for (unsigned i = 0; i < width; i++)
        if (i < filled)
            terminal_print(terminal, STYLE_ACCENT, terminal->has_unicode ? "█" : "#");
        else
            terminal_print(terminal, STYLE_FAINT, terminal->has_unicode ? "░" : ".");
    terminal_print(terminal, STYLE_PLAIN, " %3.0f%%  ", floor(100 * share));
}

static void draw_progress(struct terminal *terminal, const struct live_frame *frame)
{
    struct words position = position_of(frame);
    terminal_next_line(terminal);
    terminal_print(terminal, STYLE_BOLD, "%-*.*s ", LABEL_WIDTH - 1,
                   (int)MAX(terminal->columns / 3, LABEL_WIDTH), frame->phase->name);
    int width = (int)terminal_room(terminal) - (int)(strlen(position.text) + strlen(" 100%  "));
    bool has_end = frame->left_ns != NEVER || frame->cycles != UNLIMITED;
    if (frame->so_far && frame->state == LIVE_RUNNING && has_end && width >= LEAST_BAR_WIDTH)
        draw_bar(terminal, share_done(frame), (unsigned)MIN(width, BAR_WIDTH));
    terminal_print(terminal, STYLE_PLAIN, "%s", position.text);
    if (!frame->phase->recorded)
        terminal_print(terminal, STYLE_FAINT, "  not recorded");
}

static double ok_rate_of(const struct window_stats *figures)
{
    return figures->ok_rate;
}

static double p99_of(const struct window_stats *figures)
{
    return (double)figures->p99_ns;
}

/* A mark a second, from zero to the highest that is shown. */
static void draw_sparkline(struct terminal *terminal, const struct rolling_stats *rolling,
                           const char *label,
                           double (*value_of)(const struct window_stats *figures))
{
    static const char *const blocks[LEVELS] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const signs[LEVELS] = {"_", ".", ":", "-", "=", "+", "*", "#"};
    begin_line(terminal, label);
    unsigned first = rolling->count - MIN(rolling->count, terminal_room(terminal));
    double highest = 0;
    for (unsigned i = first; i < rolling->count; i++)
        highest = fmax(highest, value_of(&rolling->history[i]));
    for (unsigned i = first; i < rolling->count; i++) {
        long level =
            highest > 0 ? lround((LEVELS - 1) * value_of(&rolling->history[i]) / highest) : 0;
        terminal_print(terminal, STYLE_ACCENT, "%s",
                       (terminal->has_unicode ? blocks : signs)[level]);
    }
}

static void draw_rate(struct terminal *terminal, const struct rolling_stats *rolling,
                      const struct live_frame *frame)
{
    bool lags = rolling->count > 0 && rolling->now.ended_rate + 1 < KEEPING_UP * frame->rate;
    begin_line(terminal, "Rate");
    terminal_print(terminal, lags ? STYLE_WARNING : STYLE_BOLD, "%s ok/s",
                   rate_format(rolling->now.ok_rate).text);
    if (frame->rate > 0)
        terminal_print(terminal, STYLE_PLAIN, " of %s/s", rate_format(frame->rate).text);
    if (frame->users > 0)
        terminal_print(terminal, STYLE_PLAIN, ", %u user%s", frame->users, plural(frame->users));
    else if (frame->rate == 0)
        terminal_print(terminal, STYLE_PLAIN, ", concurrency %u", frame->concurrency);
}

static void draw_latency(struct terminal *terminal, const struct window_stats *now)
{
    begin_line(terminal, "Latency");
    terminal_print(terminal, STYLE_PLAIN, "p50 %s  ", latency_format(now->p50_ns).text);
    if (terminal_room(terminal) >= 2 * strlen("p90 123.45ms  "))
        terminal_print(terminal, STYLE_PLAIN, "p90 %s  ", latency_format(now->p90_ns).text);
    terminal_print(terminal, STYLE_BOLD, "p99 %s", latency_format(now->p99_ns).text);
}

static void draw_ops(struct terminal *terminal, const struct op_stats *stats)
{
    begin_line(terminal, "Ops");
    terminal_print(terminal, STYLE_PLAIN, "%s ok, ", count_format(stats->ok).text);
    terminal_print(terminal, stats->failed ? STYLE_ERROR : STYLE_PLAIN, "%s failed",
                   count_format(stats->failed).text);
    if (stats->skipped > 0)
        terminal_print(terminal, STYLE_PLAIN, ", %s skipped", count_format(stats->skipped).text);
}

static void draw_stanzas(struct terminal *terminal, const struct op_stats *stats)
{
    uint64_t failed = stats->stanzas[STANZA_FAILED];
    if (stats->stanza.count == 0)
        return;
    begin_line(terminal, "Stanzas");
    terminal_print(terminal, STYLE_PLAIN, "%s ok, ", count_format(stats->stanzas[STANZA_OK]).text);
    terminal_print(terminal, failed ? STYLE_ERROR : STYLE_PLAIN, "%s failed",
                   count_format(failed).text);
    terminal_print(terminal, STYLE_PLAIN, "; p50 %s  p99 %s",
                   duration_format(histogram_percentile(&stats->stanza, 50)).text,
                   duration_format(histogram_percentile(&stats->stanza, 99)).text);
}

static void draw_events(struct terminal *terminal, const struct window_stats *now,
                        const struct op_stats *stats)
{
    if (op_stats_events(stats) == 0)
        return;
    begin_line(terminal, "Events");
    terminal_print(terminal, STYLE_BOLD, "%s/s", rate_format(now->event_rate).text);
    terminal_print(terminal, STYLE_PLAIN, "; first p50 %s  p99 %s",
                   duration_format(histogram_percentile(&stats->first_event, 50)).text,
                   duration_format(histogram_percentile(&stats->first_event, 99)).text);
    if (stats->event_gap.count > 0)
        terminal_print(terminal, STYLE_PLAIN, "; gap p50 %s  p99 %s",
                       duration_format(histogram_percentile(&stats->event_gap, 50)).text,
                       duration_format(histogram_percentile(&stats->event_gap, 99)).text);
}

/* The rest of these two lines is dropped where the terminal is too narrow. */
static void draw_request_parts(struct terminal *terminal, const struct op_stats *stats)
{
    const char *label = "Mean";
    for (enum timing timing = TIMING_CONNECT; timing <= TIMING_FIRST_BYTE; timing++) {
        if (!op_stats_has(stats, timing))
            continue;
        if (label)
            begin_line(terminal, label);
        terminal_print(terminal, STYLE_PLAIN, "%s%s %s", label ? "" : "  ",
                       timing_info(timing)->name,
                       duration_format(histogram_mean(op_stats_histogram(stats, timing))).text);
        label = NULL;
    }
}

static void draw_measures(struct terminal *terminal, const struct measures *measures)
{
    if (measures->count > 0)
        begin_line(terminal, "");
    for (size_t i = 0; i < measures->count; i++)
        terminal_print(terminal, STYLE_PLAIN, "%s%s %.6g", i ? "  " : "", measures->items[i].name,
                       value_histogram_mean(&measures->items[i].values));
}

/* Causes come first, each class counted at the first of its causes; then statuses. */
static void count_errors(const struct op_stats *stats,
                         uint64_t counts[static ERROR_KIND_COUNT + STATUS_LIMIT])
{
    for (enum error_kind cause = ERROR_KIND_NONE + 1; cause < ERROR_KIND_COUNT; cause++) {
        enum error_kind first = ERROR_KIND_NONE + 1;
        while (strcmp(error_kind_info(first)->class_name, error_kind_info(cause)->class_name) != 0)
            first++;
        counts[first] += stats->causes[cause].count;
    }
    COUNTS_FOR_EACH(status, &stats->bad_statuses)
        counts[ERROR_KIND_COUNT + status.key] = status.count;
}

static void draw_errors(struct terminal *terminal, const struct op_stats *stats)
{
    uint64_t counts[ERROR_KIND_COUNT + STATUS_LIMIT] = {0};
    count_errors(stats, counts);
    for (unsigned line = 0; line < ERROR_LINES; line++) {
        unsigned most = 0;
        for (unsigned i = 0; i < COUNT_OF(counts); i++)
            most = counts[i] > counts[most] ? i : most;
        if (counts[most] == 0)
            return;
        begin_line(terminal, line == 0 ? "Errors" : "");
        terminal_print(terminal, STYLE_ERROR, "%s ", count_format(counts[most]).text);
        if (most < ERROR_KIND_COUNT)
            terminal_print(terminal, STYLE_PLAIN, "%s", error_kind_info(most)->class_name);
        else
            terminal_print(terminal, STYLE_PLAIN, "%s", status_class(most - ERROR_KIND_COUNT).text);
        counts[most] = 0;
    }
}

static void draw_frame(struct live *live, const struct live_frame *frame)
{
    struct terminal *terminal = &live->terminal;
    terminal_begin(terminal);
    draw_progress(terminal, frame);
    if (frame->so_far) {
        draw_rate(terminal, &live->rolling, frame);
        draw_sparkline(terminal, &live->rolling, "  ok/s", ok_rate_of);
        draw_latency(terminal, &live->rolling.now);
        draw_sparkline(terminal, &live->rolling, "  p99", p99_of);
        draw_ops(terminal, &frame->so_far->all.stats);
        draw_stanzas(terminal, &frame->so_far->all.stats);
        draw_events(terminal, &live->rolling.now, &frame->so_far->all.stats);
        draw_request_parts(terminal, &frame->so_far->all.stats);
        draw_measures(terminal, &frame->so_far->all.stats.measures);
        draw_errors(terminal, &frame->so_far->all.stats);
    }
    terminal_show(terminal);
}

void live_show(struct live *live, const struct live_frame *frame)
{
    if (live->is_silent)
        return;
    if (frame->serial != live->serial)
        rolling_stats_release(&live->rolling);
    live->serial = frame->serial;
    if (frame->so_far)
        rolling_stats_update(&live->rolling, &frame->so_far->all.stats, frame->elapsed_ns);
    if (live->on_terminal)
        draw_frame(live, frame);
    else
        log_frame(live, frame);
}

void live_erase(struct live *live)
{
    if (live->on_terminal)
        terminal_erase();
}

void live_destroy(struct live *live)
{
    live_erase(live);
    rolling_stats_release(&live->rolling);
    free(live);
}
