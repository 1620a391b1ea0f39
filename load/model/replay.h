/* A phase that replays an access log takes its ops and their times from the log, in place of a
 * sequence and a rate. The workload has an op for each group that the log's requests may fall in.
 */
#pragma once

#include "load/replay/feed.h"

struct op;
struct user_state;

struct replay {
    struct log_reader *reader;
    struct replay_feed *feed; /* NULL except while the run lasts */
    bool methods_are_chosen;  /* by the user, who so expects others to be left out */
    struct slice path, query; /* the URL's own; the path has no slash at its end */

    /* As a driver's `render`. The request also points into `logged`. */
    int (*render)(const struct op *op, const struct logged_request *logged, struct user_state *user,
                  struct arena *arena, const void **request, const char **detail);
};
