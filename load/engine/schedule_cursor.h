/* One worker's place in a stage, from which it claims units. Nothing here parks. */
#pragma once

#include "load/engine/phase_run.h"

struct bookmark {
    struct stage *stage;
    unsigned worker_index;
    unsigned share; /* of the concurrency; it may be 0 */
    struct schedule schedule;
    uint64_t next_slot, slot_limit; /* claimed in advance, in a closed loop */
};

struct ticket {
    uint64_t unit;
    uint64_t due_ns;
};

void bookmark_init(struct bookmark *bookmark, struct stage *stage, unsigned worker_index);

/* Takes up changes to the rate and the concurrency. */
void bookmark_refresh(struct bookmark *bookmark);

/* Whether it holds units that no other worker will do. */
bool bookmark_has_reserve(const struct bookmark *bookmark);

/* Claims the next unit for a caller that is free, or returns false if there are no more. In a
 * closed loop it is due at once. With a rate it may be due at any time, also after the end. */
MUST_CHECK bool bookmark_claim(struct bookmark *bookmark, uint64_t now_ns, struct ticket *ticket);
