/* Follows redirects by the rules of the Fetch standard, to the workload's targets only. Nothing
 * here parks. */
#pragma once

#include "load/model/driver.h"
#include "load/request/message.h"

/* The redirects of one attempt. Start with zeroes. */
struct redirect_chain {
    const struct http_request *next; /* what the last redirect leads to */
    unsigned target;                 /* of `next`, among the workload's */
    unsigned count;
    struct cookie_jar jar; /* for a user who keeps no cookies */
};

/* Whether a response with that head would be followed. */
bool is_redirect(const struct http_head *head);

/* Stores the redirect's cookies, and sets `next`, in `arena`. Returns 0 or -ENOMEM; or -EINVAL,
 * with a `*detail` as in detail.h, if it cannot be followed. */
MUST_CHECK int redirect_follow(struct redirect_chain *chain, const struct load_attempt *attempt,
                               const struct http_response *response, struct arena *arena,
                               const char **detail);

void redirect_chain_release(struct redirect_chain *chain);
