/* The state of an upstream's servers (health, ejection, addresses), kept for the upstream that
 * replaces it in a reload. It is filled in once, and any worker may then read it. Zeroes are an
 * empty one. Nothing here parks. */
#pragma once

#include "net/dns/answer.h"
#include "server/upstream/server_set.h"

struct carry_over {
    struct carried_server *servers; /* in the order of their labels */
    size_t count;
};

/* `earlier` is the predecessor's own carry-over, if its look-ups have not used that yet; or
 * NULL. */
void carry_over_init(struct carry_over *carry_over, const struct server_snapshot *snapshot,
                     const struct carry_over *earlier);
void carry_over_release(struct carry_over *carry_over);

/* Gives a new server the health and ejection of the old server with its address. It leaves
 * out a state that the new settings could never end, such as being unhealthy with no health checks.
 * Returns false if there was no such server. */
bool carry_over_apply(const struct carry_over *carry_over, struct upstream_server *server);

/* Adds the addresses that the name had. Returns 0 or -ENOMEM. */
MUST_CHECK int carry_over_add_addresses(const struct carry_over *carry_over,
                                        const struct location *name, struct dns_answer *answer);
