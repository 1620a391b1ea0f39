/* The entries that were read in the last second. Each worker has a cache of its own, so a hit takes
 * no lock. A worker that serves no files has no cache. */
#pragma once

#include "server/files/entry.h"

/* May park. Gives the caller a reference to a fresh entry for the path. Returns 1 if the entry was
 * cached, 0 if it was read from the disk, or a negative code. */
MUST_CHECK int file_cache_get(const struct file_root *root, struct slice path,
                              struct file_entry **entry);
