/* A worker's part in a replay: claiming the log's requests, and sending them. */
#pragma once

#include "load/worker/worker.h"

/* For the dispatcher. Parks while the feed has nothing. Returns 0, -ENODATA or -ECANCELED. */
MUST_CHECK int replay_claim(struct load_worker *worker, struct work_item *item);

/* Sends the user's item, and records its status beside the log's. Parks. */
enum error_kind replay_run_item(struct virtual_user *owner, struct user_state *user);

/* Once no worker claims any more: counts the requests that came due as unsent. That means reading
 * on in the log, so it parks, and returns false if it ran out of time. */
bool replay_count_backlog(struct load_worker *worker);
