#include "load/progress.h"

#include "base/clock.h"
#include "base/text.h"
#include "config/units.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

enum { BAR_WIDTH = 20, USUAL_COLUMNS = 80 };

void progress_init(struct progress *progress, const struct agenda *agenda)
{
    const char *terminal = getenv("TERM");
    *progress = (struct progress){
        .agenda = agenda,
        .visible = isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0),
        .last.at_ns = agenda->stages[0].start_ns,
    };
}

static void add_bar(struct text *line, uint64_t done, uint64_t total)
{
    double filled = BAR_WIDTH * (double)done / (double)total;
    text_add(line, SLICE("["));
    for (int i = 1; i <= BAR_WIDTH; i++)
        text_add(line, i <= filled ? SLICE("#") : SLICE("."));
    text_add(line, SLICE("] "));
}

static struct quantity whole_seconds(uint64_t duration_ns)
{
    return duration_format((duration_ns + SECOND - 1) / SECOND * SECOND);
}

static void add_position(struct text *line, const struct agenda *agenda,
                         struct progress_sample sample)
{
    const struct phase *phase = workload_last_phase(agenda->workload);
    uint64_t end_ns = agenda_end(agenda);
    if (agenda->stop_ns != NEVER) {
        text_add(line, SLICE("stopping; Ctrl-C again cancels"));
    } else if (sample.at_ns >= end_ns) {
        text_add(line, SLICE("waiting for the last ops"));
    } else if (end_ns == NEVER) {
        add_bar(line, sample.ended, phase->cycles);
        text_format(line, "%s to go", count_format(phase->cycles - sample.ended).text);
    } else {
        add_bar(line, phase->duration_ns - (end_ns - sample.at_ns), phase->duration_ns);
        text_format(line, "%s left", whole_seconds(end_ns - sample.at_ns).text);
    }
}

static void add_counts(struct text *line, struct progress_sample last, struct progress_sample now)
{
    /* The two counters are not read at one instant. */
    uint64_t ok = now.ended - MIN(now.failed, now.ended), last_ok = last.ended - last.failed;
    uint64_t rate = (ok - MIN(last_ok, ok)) * SECOND / MAX(now.at_ns - last.at_ns, 1);
    text_format(line, "   %s ok/s   %s ok   %s failed", count_format(rate).text,
                count_format(ok).text, count_format(now.failed).text);
}

/* A line that wrapped could not be erased. */
static size_t room(void)
{
    struct winsize size;
    bool known = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
    return (known ? size.ws_col : USUAL_COLUMNS) - 1;
}

void progress_draw(struct progress *progress, struct progress_sample sample)
{
    if (!progress->visible)
        return;
    const struct agenda *agenda = progress->agenda;
    uint64_t start_ns = agenda->stages[agenda->workload->phases.count - 1].start_ns;
    TEXT(line);
    if (sample.at_ns < start_ns) {
        text_format(&line, "warming up, %s left", whole_seconds(start_ns - sample.at_ns).text);
    } else {
        add_position(&line, agenda, sample);
        add_counts(&line, progress->last, sample);
    }
    struct slice shown = slice_first(text_slice(&line), room());
    fprintf(stderr, ERASE_LINE "%.*s", SLICE_FORMAT(shown));
    progress->last = sample;
}

void progress_erase(const struct progress *progress)
{
    if (progress->visible)
        fputs(ERASE_LINE, stderr);
}
