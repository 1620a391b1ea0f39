/* DNS service discovery: keeps an upstream's set of servers in step with the addresses that their
 * names resolve to. */
#pragma once

#include "config/server/dns.h"
#include "sched/semaphore.h"
#include "server/upstream/carry_over.h"

/* The caller sets the pointers, whose targets must outlive it, and then calls discovery_init. */
struct discovery {
    const struct upstream_config *config;
    const struct dns_config *dns;
    struct tls_context *tls;
    const atomic_bool *retired; /* once this is set, the look-ups stop */
    struct server_set *server_set;
    const struct carry_over *carry_over;

    atomic_bool has_tried_names;   /* each has been looked up once */
    struct semaphore first_answer; /* gets its one permit when requests need wait no longer */
    atomic_bool answered;          /* a request has had that permit */
};

void discovery_init(struct discovery *discovery);
void discovery_destroy(struct discovery *discovery);

/* The root of a strand, for an upstream that has names. Its argument is the discovery. It starts a
 * fiber for each name and each address, and runs until it is cancelled. */
int discovery_run(void *argument);

/* Whether discovery_await_answer would certainly not park. */
static inline bool discovery_has_answered(const struct discovery *discovery)
{
    return atomic_load(&discovery->answered);
}

/* Parks until a server has been found, or the first look-up of every name has failed. */
MUST_CHECK int discovery_await_answer(struct discovery *discovery, uint64_t until_ns);
