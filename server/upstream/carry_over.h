/* What an upstream knew of its servers, for the one that replaces it in a reload. It is filled in
 * once, and any worker may then read it. Zeroes are none. Nothing here parks. */
#pragma once

#include "net/dns/answer.h"
#include "server/upstream/server_set.h"

struct carry_over {
    struct carried_server *servers; /* in the order of their labels */
    size_t count;
};

/* `earlier` is what the predecessor itself has not been able to use yet, or NULL. */
void carry_over_init(struct carry_over *carry_over, const struct server_snapshot *snapshot,
                     const struct carry_over *earlier);
void carry_over_release(struct carry_over *carry_over);

/* Gives a new server the health, ejection and handle of the one that had its address, as far as its
 * own settings could ever undo them. Returns false if there was none. */
bool carry_over_apply(const struct carry_over *carry_over, struct upstream_server *server);

/* Adds the addresses that the name had. Returns 0 or -ENOMEM. */
MUST_CHECK int carry_over_add_addresses(const struct carry_over *carry_over,
                                        const struct location *name, struct dns_answer *answer);
