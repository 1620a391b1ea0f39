/* What lets several processes act as one run: who this one is, and when all start. */
#pragma once

#include "config/value/value.h"

/* Zeroes are a run that is not split. */
struct shard {
    unsigned index, count;
};

/* struct shard: K/N; or `auto` or `auto/N`, from the variables of Kubernetes, MPI or Slurm. */
extern const struct value_type value_shard;

/* uint64_t nanoseconds on the real-time clock: RFC 3339, Unix time, or today's HH:MM[:SS]. */
extern const struct value_type value_moment;

/* The path with each {shard} replaced by the index, in `arena`. NULL stays NULL. */
const char *shard_path(const char *path, unsigned index, struct arena *arena);
