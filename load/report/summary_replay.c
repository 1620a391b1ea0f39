#include "load/report/summary_replay.h"

#include "load/report/summary_tables.h"
#include "load/util/printable.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MOST_SHOWN_CHANGES = 20 };

static void add_status(struct text *into, unsigned status)
{
    if (status)
        text_format(into, " %8u", status);
    else
        text_format(into, " %8s", "none");
}

static void add_changes(struct text *into, const struct status_change *changes, size_t count)
{
    text_format(into, "\n%-14s %8s %8s  %s\n", "Changed status", "logged", "replayed", "group");
    for (size_t i = 0; i < MIN(count, (size_t)MOST_SHOWN_CHANGES); i++) {
        text_format(into, "%14" PRIu64, changes[i].pair.count);
        add_status(into, changes[i].pair.logged);
        add_status(into, changes[i].pair.replayed);
        text_add(into, SLICE("  "));
        text_add_printable(into, slice_of(changes[i].group));
        text_add(into, SLICE("\n"));
    }
    if (count > MOST_SHOWN_CHANGES)
        text_format(into, "  and %zu more rows, which --json has\n", count - MOST_SHOWN_CHANGES);
}

static void add_lines(struct text *into, const struct log_tally *tally)
{
    TEXT(omitted);
    TEXT(words);
    log_tally_describe(tally, &omitted);
    text_format(&words, "%" PRIu64 " line%s read; left out: %s", tally->lines, plural(tally->lines),
                omitted.data ?: "none");
    summary_add_paragraph(into, "Log", text_slice(&words));
}

static void add_logged(struct text *into, const struct counts *logged, uint64_t same,
                       uint64_t total)
{
    TEXT(words);
    COUNTS_FOR_EACH(status, logged)
        text_format(&words, "%s%u (%" PRIu64 ")", words.size ? ", " : "", status.key, status.count);
    if (words.size == 0)
        return;
    text_format(&words, "; %" PRIu64 " of %" PRIu64 " got the same status again", same, total);
    summary_add_paragraph(into, "Logged", text_slice(&words));
}

void summary_add_replay(struct text *into, const struct replay_stats *stats)
{
    if (!stats)
        return;
    AT_EXIT(counts_release) struct counts logged = {0};
    uint64_t total = 0, same = 0;
    for (size_t i = 0; i < stats->groups.count; i++) {
        const struct group_statuses *group = &stats->groups.items[i];
        for (size_t j = 0; j < group->pairs.count; j++) {
            struct status_pair pair = group->pairs.items[j];
            if (pair.logged == 0)
                continue;
            counts_add(&logged, pair.logged, pair.count);
            total += pair.count;
            if (pair.logged == pair.replayed)
                same += pair.count;
        }
    }
    text_add(into, SLICE("\n"));
    add_lines(into, &stats->tally);
    add_logged(into, &logged, same, total);
    struct status_changes changes = replay_stats_changes(stats);
    if (changes.count > 0)
        add_changes(into, changes.items, changes.count);
    free(changes.items);
}
