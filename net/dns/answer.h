/* The addresses that a name has. */
#pragma once

#include "net/address.h"

enum { DNS_FAMILY_LIMIT = 256 };

/* Starts with a port and zeroes. Free it also after a failure. */
struct dns_answer {
    uint16_t port;         /* given to every address */
    struct address *items; /* no two are the same */
    size_t count;
    uint64_t ttl_ns;
    sa_family_t unanswered; /* a family whose query failed, so that it may have addresses; or 0 */
    const char *cause;      /* of a failure; a static string */
};

/* Returns 0 or -ENOMEM. */
MUST_CHECK int dns_answer_add(struct dns_answer *answer, struct address address);

bool dns_same_address(const struct address *a, const struct address *b);
bool dns_answer_has(const struct dns_answer *answer, const struct address *address);
void dns_answer_free(struct dns_answer *answer);
