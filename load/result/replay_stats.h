/* What only the result of a replay has: a tally of the log's lines, and the statuses in the log
 * beside those that the same requests got now. */
#pragma once

#include "base/arena.h"
#include "load/replay/tally.h"
#include "load/util/json_reader.h"

struct status_pair {
    unsigned logged, replayed; /* each is 0 if there was no status */
    uint64_t count;
};

/* In the order of their statuses. Zeroes are empty. Free the items. */
struct status_pairs {
    struct status_pair *items;
    size_t count;
};

void status_pairs_add(struct status_pairs *pairs, struct status_pair pair);

struct group_statuses {
    const char *name;
    struct status_pairs pairs;
};

struct replay_stats {
    struct log_tally tally;
    ARRAY_OF(struct group_statuses) groups;
    struct arena arena;
};

struct replay_stats *replay_stats_create(void);

/* NULL is allowed. */
void replay_stats_destroy(struct replay_stats *stats);

/* Copies the name. It is not read if there are no pairs. */
void replay_stats_add(struct replay_stats *stats, const char *group,
                      const struct status_pairs *pairs);

struct status_change {
    const char *group; /* lasts as long as the stats */
    struct status_pair pair;
};

/* Free the items. */
struct status_changes {
    struct status_change *items;
    size_t count;
};

/* The requests whose status is not the one in the log, with the largest count first. */
struct status_changes replay_stats_changes(const struct replay_stats *stats);

/* Shards have each read the same log, so their tallies are not added up. */
enum replay_relation { REPLAY_OTHER_SHARD, REPLAY_OTHER_RUN };
void replay_stats_merge(struct replay_stats *into, const struct replay_stats *from,
                        enum replay_relation relation);

json_t *replay_stats_to_json(const struct replay_stats *stats);

/* Of a whole result. NULL if that is not of a replay. */
struct replay_stats *replay_stats_read(struct json_reader *reader, const json_t *document);
