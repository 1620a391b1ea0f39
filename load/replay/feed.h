/* Brings a log's requests to the workers. A thread of its own reads ahead into a bounded queue, so
 * that no disk, pipe or decompression holds a worker up. */
#pragma once

#include "load/replay/reader.h"

struct replay_feed;

/* The reader belongs to the thread until the feed is stopped. NULL if no thread can be started. */
struct replay_feed *replay_feed_start(struct log_reader *reader);

/* Ends the thread, and frees the feed with the requests that are left. */
void replay_feed_stop(struct replay_feed *feed);

/* From any thread; takes no lock and does not wait. The caller frees the request. Returns 0, or:
 *   -EBUSY    the thread has yet to read the next one
 *   -EAGAIN   the same, because a pipe is silent
 *   -ENODATA  all have been taken */
MUST_CHECK int replay_feed_take(struct replay_feed *feed, struct logged_request **request);

/* Whether replay_feed_take would return -ENODATA. */
bool replay_feed_is_spent(const struct replay_feed *feed);

/* When the last request of all shards is due; NEVER until the thread has come to that one. */
uint64_t replay_feed_length(const struct replay_feed *feed);
