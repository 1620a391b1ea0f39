/* Sorts a log's requests into a bounded number of groups, by route or by the shape of the path. The
 * outcome depends only on the lines so far, so all shards and all runs of a log agree on it. */
#pragma once

#include "load/replay/log_line.h"

/* The first group is "other", for all that find no room. */
enum { MOST_GROUPS = 200, GROUP_OF_OTHERS = 0, GROUP_UNDECIDED = MOST_GROUPS };

enum grouping { GROUP_BY_ROUTE, GROUP_BY_PATH };

struct groups;

struct groups *groups_create(enum grouping grouping);
void groups_destroy(struct groups *groups);

/* The index of the line's group, which is added if need be. The line has a target. */
unsigned groups_place(struct groups *groups, const struct log_line *line);

/* Until this call, shapes are only surveyed, and their lines get GROUP_UNDECIDED. Place those
 * again.
 */
void groups_end_survey(struct groups *groups);

unsigned groups_count(const struct groups *groups);

/* Printable, and unique. The storage never moves: it is empty until the group is added, and then
 * does not change. So another thread may read a name once it has been handed the index. */
const char *groups_name(const struct groups *groups, unsigned index);
