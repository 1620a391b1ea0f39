/* The request that goes upstream for a fill. It is a strand of its own, with a copy of the client's
 * request and the route's deadline, so it outlives that client and never goes at its pace.
 *
 * The client that started it stays attached, to get what is for it alone: interim responses,
 * cookies, and all of a response that cannot be stored. Both strands are pinned to one worker
 * meanwhile, so they share this struct without a lock. */
#pragma once

#include "sched/buffer.h"
#include "server/cache/request.h"

/* What gives a request the right to fetch. */
struct fetch_claim {
    struct cache_fill *fill;
    /* NULL, or the fill that others wait for in place of that one. It stores nothing. */
    struct cache_fill *queue;
};

void fetch_claim_release(struct fetch_claim *claim);

enum fetch_state {
    FETCH_WAITING,
    FETCH_STORING,     /* the client's reader is open on the new entry */
    FETCH_CONFIRMED,   /* by a 304; the head is the old entry's, brought up to date */
    FETCH_UNCONFIRMED, /* a 304 named another response, and the old entry is gone */
    FETCH_RELAYING,    /* the body comes through fetch_relay_body */
    FETCH_FAILED,      /* with no head, or with an error that the old entry stands in for */
};

struct fetch_options {
    const struct cache_reader *old; /* the entry to validate, if it is open */
    bool keeps_old_on_error;
    struct cache_reader *reader; /* the client's, closed; NULL if no client waits */
};

struct fetch;

/* Takes over the claim, whatever it returns: 0, -ENOMEM, or -EBUSY if no more fetches can start.
 * With a reader in `options`, the caller is attached to `*fetch` until fetch_detach. */
MUST_CHECK int fetch_start(struct cache_request *request, struct fetch_claim *claim,
                           struct fetch_options options, struct fetch **fetch);

/* Cancels a fetch that only this client has a use for. Accepts a pointer to NULL. */
void fetch_detach(struct fetch **attached);

struct fetch_answer {
    enum fetch_state state;
    unsigned upstream_status;     /* 0 for none */
    struct http_head *head;       /* the client's to change, until it detaches */
    struct http_fields *trailers; /* once the body has ended */
};

/* Parks until the state is not FETCH_WAITING, and relays interim responses meanwhile. */
MUST_CHECK int fetch_await(struct fetch *fetch, uint64_t until_ns, struct fetch_answer *answer);

/* Writes the body and its end to the client. The upstream is read no faster than the client. */
MUST_CHECK int fetch_relay_body(struct fetch *fetch);

/* Parks until the fetch has ended, and fails the client's exchange for the same cause. */
MUST_CHECK int fetch_pass_on_failure(struct fetch *fetch);
