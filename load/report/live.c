#include "load/report/live.h"

#include "base/log.h"
#include "base/memory.h"
#include "config/value/units.h"
#include "load/report/rolling_stats.h"
#include "load/report/terminal.h"

#include <math.h>
#include <stdio.h>

#define FRAME_PERIOD_NS (250 * MILLISECOND)
#define LINE_PERIOD_NS (5 * SECOND)
#define KEEPING_UP 0.9 /* of the target, over a second */

enum { LABEL_WIDTH = 9, BAR_WIDTH = 30, LEAST_BAR_WIDTH = 5, ERROR_LINES = 4, LEVELS = 8 };

struct live {
    bool on_terminal;
    struct screen screen;
    unsigned serial;
    struct recent recent;
};

struct words {
    char text[64];
};

struct live *live_create(void)
{
    struct live *live = must(calloc(1, sizeof *live));
    live->on_terminal = screen_open(&live->screen);
    return live;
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
    double by_count =
        (double)tally_total(&frame->so_far->all.tally) / fmax((double)frame->cycles, 1);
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
    const struct recent_figures *now = &live->recent.now;
    const struct tally *tally = &frame->so_far->all.tally;
    log_info("%s: %s; %s ok/s%s%s, p50 %s, p99 %s; %s ok, %s failed", frame->phase->name,
             position_of(frame).text, rate_format(now->ok_rate).text, frame->rate > 0 ? " of " : "",
             frame->rate > 0 ? rate_format(frame->rate).text : "", latency_format(now->p50_ns).text,
             latency_format(now->p99_ns).text, count_format(tally->ok).text,
             count_format(tally->failed).text);
}

static void begin_line(struct screen *screen, const char *label)
{
    screen_next_line(screen);
    screen_print(screen, INK_FAINT, "%-*s", LABEL_WIDTH, label);
}

static void draw_bar(struct screen *screen, double share, unsigned width)
{
    unsigned filled = (unsigned)(share * width);
    for (unsigned i = 0; i < width; i++)
        if (i < filled)
            screen_print(screen, INK_ACCENT, screen->has_unicode ? "█" : "#");
        else
            screen_print(screen, INK_FAINT, screen->has_unicode ? "░" : ".");
    screen_print(screen, INK_PLAIN, " %3.0f%%  ", floor(100 * share));
}

static void draw_progress(struct screen *screen, const struct live_frame *frame)
{
    struct words position = position_of(frame);
    screen_next_line(screen);
    screen_print(screen, INK_BOLD, "%-*.*s ", LABEL_WIDTH - 1,
                 (int)MAX(screen->columns / 3, LABEL_WIDTH), frame->phase->name);
    int width = (int)screen_room(screen) - (int)(strlen(position.text) + strlen(" 100%  "));
    bool has_end = frame->left_ns != NEVER || frame->cycles != UNLIMITED;
    if (frame->so_far && frame->state == LIVE_RUNNING && has_end && width >= LEAST_BAR_WIDTH)
        draw_bar(screen, share_done(frame), (unsigned)MIN(width, BAR_WIDTH));
    screen_print(screen, INK_PLAIN, "%s", position.text);
    if (!frame->phase->recorded)
        screen_print(screen, INK_FAINT, "  not recorded");
}

static double ok_rate_of(const struct recent_figures *figures)
{
    return figures->ok_rate;
}

static double p99_of(const struct recent_figures *figures)
{
    return (double)figures->p99_ns;
}

/* A mark a second, from zero to the highest that is shown. */
static void draw_sparkline(struct screen *screen, const struct recent *recent, const char *label,
                           double (*value_of)(const struct recent_figures *figures))
{
    static const char *const blocks[LEVELS] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const signs[LEVELS] = {"_", ".", ":", "-", "=", "+", "*", "#"};
    begin_line(screen, label);
    unsigned first = recent->count - MIN(recent->count, screen_room(screen));
    double highest = 0;
    for (unsigned i = first; i < recent->count; i++)
        highest = fmax(highest, value_of(&recent->history[i]));
    for (unsigned i = first; i < recent->count; i++) {
        long level =
            highest > 0 ? lround((LEVELS - 1) * value_of(&recent->history[i]) / highest) : 0;
        screen_print(screen, INK_ACCENT, "%s", (screen->has_unicode ? blocks : signs)[level]);
    }
}

static void draw_rate(struct screen *screen, const struct recent *recent,
                      const struct live_frame *frame)
{
    bool lags = recent->count > 0 && recent->now.ended_rate + 1 < KEEPING_UP * frame->rate;
    begin_line(screen, "Rate");
    screen_print(screen, lags ? INK_WARNING : INK_BOLD, "%s ok/s",
                 rate_format(recent->now.ok_rate).text);
    if (frame->rate > 0)
        screen_print(screen, INK_PLAIN, " of %s/s", rate_format(frame->rate).text);
    else
        screen_print(screen, INK_PLAIN, ", concurrency %u", frame->concurrency);
}

static void draw_latency(struct screen *screen, const struct recent_figures *now)
{
    begin_line(screen, "Latency");
    screen_print(screen, INK_PLAIN, "p50 %s  ", latency_format(now->p50_ns).text);
    if (screen_room(screen) >= 2 * strlen("p90 123.45ms  "))
        screen_print(screen, INK_PLAIN, "p90 %s  ", latency_format(now->p90_ns).text);
    screen_print(screen, INK_BOLD, "p99 %s", latency_format(now->p99_ns).text);
}

static void draw_ops(struct screen *screen, const struct tally *tally)
{
    begin_line(screen, "Ops");
    screen_print(screen, INK_PLAIN, "%s ok, ", count_format(tally->ok).text);
    screen_print(screen, tally->failed ? INK_ERROR : INK_PLAIN, "%s failed",
                 count_format(tally->failed).text);
    if (tally->skipped > 0)
        screen_print(screen, INK_PLAIN, ", %s skipped", count_format(tally->skipped).text);
}

/* Causes come first, each class counted at the first of its causes; then statuses. */
static void count_errors(const struct tally *tally,
                         uint64_t counts[static CAUSE_COUNT + STATUS_LIMIT])
{
    for (enum cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++) {
        enum cause first = CAUSE_NONE + 1;
        while (strcmp(cause_info(first)->class_name, cause_info(cause)->class_name) != 0)
            first++;
        counts[first] += tally->causes[cause].count;
    }
    COUNTS_FOR_EACH(status, &tally->bad_statuses)
        counts[CAUSE_COUNT + status.key] = status.count;
}

static void draw_errors(struct screen *screen, const struct tally *tally)
{
    uint64_t counts[CAUSE_COUNT + STATUS_LIMIT] = {0};
    count_errors(tally, counts);
    for (unsigned line = 0; line < ERROR_LINES; line++) {
        unsigned most = 0;
        for (unsigned i = 0; i < COUNT_OF(counts); i++)
            most = counts[i] > counts[most] ? i : most;
        if (counts[most] == 0)
            return;
        begin_line(screen, line == 0 ? "Errors" : "");
        screen_print(screen, INK_ERROR, "%s ", count_format(counts[most]).text);
        if (most < CAUSE_COUNT)
            screen_print(screen, INK_PLAIN, "%s", cause_info(most)->class_name);
        else
            screen_print(screen, INK_PLAIN, "status_%u", most - CAUSE_COUNT);
        counts[most] = 0;
    }
}

static void draw_frame(struct live *live, const struct live_frame *frame)
{
    struct screen *screen = &live->screen;
    screen_begin(screen);
    draw_progress(screen, frame);
    if (frame->so_far) {
        draw_rate(screen, &live->recent, frame);
        draw_sparkline(screen, &live->recent, "  ok/s", ok_rate_of);
        draw_latency(screen, &live->recent.now);
        draw_sparkline(screen, &live->recent, "  p99", p99_of);
        draw_ops(screen, &frame->so_far->all.tally);
        draw_errors(screen, &frame->so_far->all.tally);
    }
    screen_show(screen);
}

void live_show(struct live *live, const struct live_frame *frame)
{
    if (frame->serial != live->serial)
        recent_release(&live->recent);
    live->serial = frame->serial;
    if (frame->so_far)
        recent_update(&live->recent, &frame->so_far->all.tally, frame->elapsed_ns);
    if (live->on_terminal)
        draw_frame(live, frame);
    else
        log_frame(live, frame);
}

void live_erase(struct live *live)
{
    if (live->on_terminal)
        screen_erase();
}

void live_destroy(struct live *live)
{
    live_erase(live);
    recent_release(&live->recent);
    free(live);
}
