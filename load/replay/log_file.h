/* The lines of a log that may be gzipped, from a file or a pipe, in constant memory. The calls
 * block, so no worker may make them. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

enum { LOG_LINE_LIMIT = 256 << 10 };

struct log_file;

/* "-" is standard input. NULL, with a problem, if it cannot be opened. */
struct log_file *log_file_open(const char *path, struct problem *problem);
void log_file_close(struct log_file *file);

/* The next line, without its end, which lasts until the next call. Returns 0, or:
 *   -EMSGSIZE   the line is longer than the limit, and has been passed over
 *   -EAGAIN     a pipe has kept the reader waiting for a second in all; call again
 *   -ENODATA    there are no more lines
 *   -ECANCELED  see below
 *   -EIO        the rest cannot be read, and `problem` says why */
MUST_CHECK int log_file_next(struct log_file *file, struct slice *line, struct problem *problem);

/* From any thread. Ends a wait for a pipe, and fails all later reads. */
void log_file_cancel(struct log_file *file);
