/* Fingerprints of settings and files, to tell whether they have changed. They are not for security.
 * Each call adds to a fingerprint, which starts as 0. The calls that take a path block the thread,
 * and a NULL path adds nothing. */
#pragma once

#include "base/slice.h"

uint64_t fingerprint_add(uint64_t fingerprint, struct slice bytes);
uint64_t fingerprint_add_number(uint64_t fingerprint, uint64_t number);

/* What the file holds. */
uint64_t fingerprint_add_file(uint64_t fingerprint, const char *path);

/* Which file the path leads to, through any links, and when that last changed. */
uint64_t fingerprint_add_stamp(uint64_t fingerprint, const char *path);
