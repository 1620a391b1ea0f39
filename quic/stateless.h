/* What a server says to a packet that no connection takes. Private to quic/. None of these keeps
 * anything, or sends more than it was sent. */
#pragma once

#include "quic/endpoint.h"

/* An ID that steers to the endpoint, and the token that resets a connection with that ID. */
ngtcp2_cid stateless_make_id(const struct quic_endpoint *endpoint);
MUST_CHECK int stateless_make_reset_token(const struct quic_endpoint *endpoint,
                                          const ngtcp2_cid *id, uint8_t *token);

void stateless_negotiate_version(struct quic_endpoint *endpoint, const struct datagram_path *path,
                                 const ngtcp2_version_cid *ids);

/* For a packet with a short header, whose size is `size`. */
void stateless_reset(struct quic_endpoint *endpoint, const struct datagram_path *path,
                     struct slice id, size_t size);

void stateless_retry(const struct quic_offer *offer);
void stateless_refuse(const struct quic_offer *offer, uint64_t transport_error);

/* Sets `is_validated` and `original_id`. False if the offer has a bad token from a Retry. */
MUST_CHECK bool stateless_check_token(struct quic_offer *offer);
