/* One worker's position in a phase's schedule. The worker claims units of work through it, and
 * learns when each is due. Nothing here parks. */
#pragma once

#include "load/worker/phase_run.h"

struct schedule_cursor {
    struct phase_run *phase_run;
    unsigned worker_index;
    unsigned share; /* this worker's part of the concurrency; it may be 0 */
    unsigned concurrency, failed_users;
    unsigned most_users; /* UINT_MAX until the unique rows for new users have run out */
    bool follows_stages;
    struct schedule schedule;
    uint64_t next_slot, slot_limit; /* claimed in advance, in a closed loop */
};

/* A unit that has been claimed. */
struct work_item {
    uint64_t unit;
    uint64_t due_ns;
    struct logged_request *logged; /* owned; NULL except in a replay */
};

void schedule_cursor_init(struct schedule_cursor *cursor, struct phase_run *phase_run,
                          unsigned worker_index, unsigned failed_users);

/* Works out the share: the stages of users change it as time passes, and each of the worker's users
 * whose `once` has failed lowers it. It is never above `most_users`. */
void schedule_cursor_update_share(struct schedule_cursor *cursor, uint64_t now_ns);

/* Takes up changes to the rate and the concurrency. */
void schedule_cursor_refresh(struct schedule_cursor *cursor, uint64_t now_ns);

/* Whether it holds units that no other worker will do. */
bool schedule_cursor_has_reserve(const struct schedule_cursor *cursor);

/* Claims the next unit for a user that is free, or returns false if there are no more. In a
 * closed loop it is due at once. With a rate it may be due at any time, also after the end. */
MUST_CHECK bool schedule_cursor_claim(struct schedule_cursor *cursor, uint64_t now_ns,
                                      struct work_item *item);
