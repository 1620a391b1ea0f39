/* The keys that encrypt (seal) and decrypt (open) session tickets. They belong to the process, so a
 * ticket is valid on every worker and outlives the context that issued it.
 *
 * The keys rotate. Each period has a random key, which seals tickets during that period, and opens
 * them during that period and the next. Threads work from copies, and take a lock once a period.
 * Nothing here parks. */
#pragma once

#include "base/clock.h"

#include <stdbool.h>

#define TICKET_KEY_PERIOD_NS (3600 * SECOND)

struct ticket_key {
    unsigned char name[16], cipher_key[32], mac_key[32];
};

/* Both return the thread's own copy, which is good until its next call; or NULL. Time must not run
 * backwards. */
const struct ticket_key *ticket_key_for_sealing(uint64_t now_ns);

/* `outdated` says that the ticket should be replaced. */
const struct ticket_key *ticket_key_for_opening(const unsigned char name[static 16],
                                                uint64_t now_ns, bool *outdated);
