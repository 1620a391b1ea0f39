/* Writing to the store. A fill is one request upstream, for which others with the same key wait.
 *
 *     begin -> publish -> append ... -> finish -> close
 *     begin -> refresh or pass -> close
 *
 * Begin the fill before the request is sent, so that a purge catches it. A fill belongs to no
 * strand: one fiber uses it at a time, on any worker. */
#pragma once

#include "server/cache/reader.h"

struct cache_fill;

/* What to do about another fill of the same key and variant. */
enum cache_crowd {
    CACHE_WAIT,    /* wait for its head */
    CACHE_NO_WAIT, /* give CACHE_BUSY, as for a refresh in the background */
    CACHE_ALONE,   /* fill regardless of it, of passes and of entries; nobody waits for this fill */
};

enum cache_begun {
    CACHE_FILLING,   /* `*fill` is the caller's, to close */
    CACHE_COLLAPSED, /* `reader` is open on an entry that another fill has just published */
    CACHE_PASS,      /* the key's answers cannot be stored: go upstream without waiting */
    CACHE_FAILED,    /* the fill that was waited for was closed with no head */
    CACHE_BUSY,
};

/* For a request that cache_find gave nothing usable: `seen` is what it gave, or NULL, and must
 * still be open in another reader. `reader` is closed. A waiter whose variant turns out to differ
 * starts again by itself. Returns a cache_begun, -ENOMEM, or the error of the wait. */
MUST_CHECK int cache_fill_begin(struct cache_store *store, const struct cache_query *query,
                                const struct cache_entry *seen, enum cache_crowd crowd,
                                uint64_t until_ns, struct cache_reader *reader,
                                struct cache_fill **fill);

/* Copies `entry`, and gives it to the waiters and to later requests. `length` may be
 * CACHE_LENGTH_UNKNOWN. Opens `reader` on the entry, unless it is NULL. The entry that this one
 * replaces stays until the body is complete. Does not park. Returns 0, or else -EFBIG or -ENOMEM,
 * after which the caller should pass. */
MUST_CHECK int cache_fill_publish(struct cache_fill *fill, const struct cache_entry *entry,
                                  uint64_t length, struct cache_reader *reader);

/* As publish, append and finish, with the body of `old`, which is shared and not copied. Returns 0,
 * -ENOMEM, or -EINVAL if that body is not complete. */
MUST_CHECK int cache_fill_refresh(struct cache_fill *fill, const struct cache_entry *entry,
                                  const struct cache_reader *old, struct cache_reader *reader);

/* Copies the bytes, and never parks while the body fits. A body that outgrows `max_object` or the
 * free memory is no longer stored, but still reaches the readers that have begun: what all of them
 * have read is freed, and this call parks while the slowest is too far behind. So the fiber that
 * appends must not hold a reader of the same body. Returns 0, -ENOMEM, the error of the wait,
 * -EMSGSIZE past the stated length, or -EPIPE if the body is neither stored nor read by anyone. */
MUST_CHECK int cache_fill_append(struct cache_fill *fill, struct slice bytes);

/* The body has ended. One that is shorter than its stated length counts as cut short. Returns
 * whether the entry is now stored. */
bool cache_fill_finish(struct cache_fill *fill);

/* The answer cannot be stored. Releases the waiters with CACHE_PASS, and gives the same to requests
 * for the key until `until_ns` or until an entry is published. Entries stay. It may also follow a
 * finish that gave false, for a body that outgrew the store. */
void cache_fill_pass(struct cache_fill *fill, uint64_t until_ns);

/* Frees the fill, in any state. Waiters for a head get CACHE_FAILED, and an unfinished body is cut
 * short and not stored. Accepts NULL. */
void cache_fill_close(struct cache_fill *fill);
