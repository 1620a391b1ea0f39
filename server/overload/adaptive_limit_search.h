/* The half of the adaptive limit that decides which load to try next, from the results so far. */
#pragma once

#include "server/overload/adaptive_limit.h"

/* When the upstream has first fallen behind, with a request that took `latency`. */
void search_begin(struct adaptive_limit *adaptive, double now, double latency);

/* Each of these ends the present window, and begins the next. */
void search_take_result(struct adaptive_limit *adaptive, struct probe_result result, double now);
void search_try_load(struct adaptive_limit *adaptive, int stage, double load);

/* The load to allow: the window's, or a safer one while its last requests are awaited. */
unsigned search_load(const struct adaptive_limit *adaptive, double now);

static inline bool probe_window_is_collapsing(const struct probe_window *window)
{
    return window->abandoned > window->answered * 2;
}
