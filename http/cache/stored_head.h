/* A response's head as a cache keeps it: in one block with no pointers, with its directives read,
 * and without the headers that were meant for one client. */
#pragma once

#include "http/cache/policy.h"

/* `*block` is in `arena`, and may be copied to any address that is aligned to 8. These return 0 or
 * -ENOMEM. */
MUST_CHECK int stored_head_pack(const struct http_head *response, const struct freshness *freshness,
                                struct arena *arena, struct slice *block);

/* The text stays in the block. It sets no length. */
MUST_CHECK int stored_head_unpack(struct slice block, struct arena *arena,
                                  struct http_head *response);

const struct freshness *stored_head_freshness(struct slice block);

/* Whether a 304 is about the stored response, by their ETags (RFC 9111 4.3.4). */
bool stored_head_is_confirmed(const struct http_head *stored, const struct http_head *not_modified);

/* Gives an unpacked head the headers of a 304 (RFC 9111 3.2). */
MUST_CHECK int stored_head_update(struct http_head *stored, const struct http_head *not_modified,
                                  struct arena *arena);
