/* Lines on their way to a file or a pipe. Workers add them to buffers of their own, and a thread
 * writes those out. When it cannot keep up, lines are dropped and counted. */
#pragma once

#include "base/error.h"
#include "base/text.h"

struct log_sink;

/* A NULL path is standard output. Needs no runtime. Returns 0 or a negative code. */
MUST_CHECK int log_sink_open(struct log_sink **sink, const char *path);

/* For a fiber. If there is no thread to be had, it says so, and every line is dropped. */
void log_sink_start(struct log_sink *sink);

/* For workers, which must not park in between: the text to add one whole line to, or NULL if there
 * is no room, and then nothing is to be ended. */
struct text *log_sink_begin_line(struct log_sink *sink);
void log_sink_end_line(struct log_sink *sink);

/* Has the path opened again, as after a rotation. Does not wait. */
void log_sink_reopen(struct log_sink *sink);

/* Blocks while the last lines are written, but not long for a reader that has stalled. */
void log_sink_stop(struct log_sink *sink);

/* Takes NULL too. */
void log_sink_free(struct log_sink *sink);
