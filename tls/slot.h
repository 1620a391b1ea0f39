/* A place for one name's certificate, which can be replaced while contexts present it. It also
 * holds the answer to a TLS-ALPN-01 challenge (RFC 8737). Any thread may call these; none parks. */
#pragma once

#include "base/slice.h"
#include "tls/certificate.h"

struct tls_slot;

/* An empty one. `name` is copied. */
struct tls_slot *tls_slot_create(const char *name);

/* Ends the creator's reference. Contexts have their own. */
void tls_slot_release(struct tls_slot *slot);

/* Takes over the certificate, and frees the last one. Handshakes under way keep what they have. */
void tls_slot_fill(struct tls_slot *slot, struct tls_certificate *certificate);

/* Gives a new slot what another one presents, if anything. */
void tls_slot_inherit(struct tls_slot *slot, struct tls_slot *from);

/* Answers validation requests with this key authorization, until the challenge is ended. Such a
 * request needs no client certificate, and its connection ends with the handshake. */
MUST_CHECK int tls_slot_begin_challenge(struct tls_slot *slot, struct slice key_authorization);
void tls_slot_end_challenge(struct tls_slot *slot);
