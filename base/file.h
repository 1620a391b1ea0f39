/* Reading the files that users name. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* Adds the file's bytes to `into`, and blocks while it does. Pipes and devices work too, but a
 * named pipe gets only a few seconds to find a writer. A regular file's bytes are stored once and
 * never moved, so they can be wiped.
 *
 * Returns 0, or a negative code with the cause, which does not name the file, in `why`. */
MUST_CHECK int file_read(const char *path, size_t limit_mib, struct text *into,
                         struct problem *why);

/* The same, where "-" is standard input. */
MUST_CHECK int file_read_input(const char *path, size_t limit_mib, struct text *into,
                               struct problem *why);
