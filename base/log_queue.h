/* The queue of text for standard error, private to log.c. A thread of its own writes it out, so a
 * pipe, a terminal or a journal that stops reading blocks no worker. */
#pragma once

#include "base/slice.h"

#include <stdint.h>

/* Starts the thread, if it is not running. It lasts as long as the process. `report` is called on
 * it when all that was queued is written, and lines were dropped. Returns 0 or a negative code. */
MUST_CHECK int log_queue_start(void (*report)(uint64_t dropped_lines));

/* Does not block. While a megabyte is waiting, the text is dropped and its lines are counted. */
void log_queue_add(struct slice text);

bool log_queue_is_empty(void);

/* Blocks until the queue is empty, or nothing has been written for `stall_limit_ns`. */
void log_queue_flush(uint64_t stall_limit_ns);

/* Blocks until the text is written, or cannot be. */
void log_write_directly(struct slice text);
