/* Looking names up on a fiber: in the hosts file, and then at the name servers. */
#pragma once

#include "config/server/dns.h"
#include "net/dns/answer.h"

/* How the name's earlier look-ups went. */
enum dns_history {
    DNS_NEW,     /* somebody may be waiting, so one family's answer hardly waits for the other's */
    DNS_WORKING, /* the last one succeeded */
    DNS_FAILING, /* this one may well be slow, so it queues apart from the rest */
};

/* Finds the name's IPv4 and IPv6 addresses. Parks, also for its turn: only so many look-ups have
 * sockets at a time. Returns 0 with at least one address, -ERROR_DNS with a cause in the answer,
 * -ENOMEM, or what cut the wait short. */
MUST_CHECK int dns_lookup(const struct dns_config *config, const char *name,
                          enum dns_history history, struct dns_answer *answer);
