/* The part of a summary that is about a replayed log. */
#pragma once

#include "load/result/replay_stats.h"

/* It begins with a blank line. `stats` may be NULL, which adds nothing. */
void summary_add_replay(struct text *into, const struct replay_stats *stats);
