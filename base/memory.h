/* malloc is mimalloc's, for weft and for every library in the process: it is linked first.
 *
 * Code that serves traffic checks for NULL and fails that one request. Code that sets up wraps its
 * allocations in must(). */
#pragma once

#include <stdlib.h>

/* Returns `allocation`; if that is NULL, says so and exits with status 1. */
__attribute__((returns_nonnull)) void *must(void *allocation);

/* Zeroed memory that shares no cache line with any other allocation, or NULL. Release with free. */
void *memory_exclusive(size_t size);
