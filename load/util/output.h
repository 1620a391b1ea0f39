/* Where a result goes. A regular file is replaced in one step, so a reader never finds half of it,
 * and a run that dies leaves the old one. Devices and pipes are written to directly. Calls
 * return 0 or a negative code. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* Zeroes are closed. */
struct output {
    enum { OUTPUT_CLOSED, OUTPUT_STANDARD, OUTPUT_STREAM, OUTPUT_FILE } kind;
    int fd;     /* unless it is a file */
    char *path; /* of a file, with links followed */
};

/* Makes sure, before any work is done, that the path can be written. "-" is standard output. From
 * then on a write that fails raises no signal. */
MUST_CHECK int output_open(struct output *output, const char *path);

MUST_CHECK int output_write(const struct output *output, struct slice contents);
void output_close(struct output *output);

/* Blocks until all is written, even if the descriptor does not. */
MUST_CHECK int output_write_all(int fd, struct slice rest);

/* Whether what is written to one would replace, or run into, what is written to the other. */
bool outputs_collide(const struct output *a, const struct output *b);

/* Whether writing the output would replace the file at `path`, which may be NULL. */
bool output_replaces(const struct output *output, const char *path);

/* For contents that could not be written to their place: puts them in a new file in the folder for
 * temporary files, and its name in `path`. */
MUST_CHECK int output_write_temporary(struct slice contents, const char *suffix, struct text *path);
