/* Lines on their way to a file or a pipe. A thread of its own writes them, so a slow disk or reader
 * holds up no worker. When too many are waiting, further lines are dropped and counted. */
#pragma once

#include "load/util/output.h"

enum { LINE_BACKLOG_MIB = 32 };

struct line_writer;

/* Empties the output if it is a file. The output must outlive the writer. */
MUST_CHECK int line_writer_open(struct line_writer **writer, const struct output *output);

/* From any thread; does not block. A line that could not be made is counted as lost. */
void line_writer_add(struct line_writer *writer, const struct text *line);

struct line_losses {
    uint64_t count;
    int error; /* of a write, or 0 if the output was only slow */
};

/* Blocks while the waiting lines are written; but not for a reader that has stalled, nor once
 * SIGINT or SIGTERM is pending. Returns what was lost since the last call. */
struct line_losses line_writer_flush(struct line_writer *writer);

/* Drops what is not yet written. Call it just before the process ends: a thread that may be stuck
 * in a write is left behind, with its memory. Takes NULL too. */
void line_writer_close(struct line_writer *writer);
