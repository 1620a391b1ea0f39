/* The TLS handshake of a QUIC connection, on the same contexts as TLS over TCP. ngtcp2 drives it.
 * Nothing here parks. */
#pragma once

#include "tls/digest.h"
#include "tls/stream.h"

#include <ngtcp2/ngtcp2.h>

struct tls_quic;

/* Both give NULL when memory is out. `fd` is the client's connected socket. */
struct tls_quic *tls_quic_accept(ngtcp2_conn *transport, struct tls_context *context);
struct tls_quic *tls_quic_connect(ngtcp2_conn *transport, struct tls_context *context,
                                  const struct tls_peer *peer, int fd);

/* Once, when the handshake has ended with `result`. Returns that, or a failure of its own. */
MUST_CHECK int tls_quic_conclude(struct tls_quic *tls, int result);

/* After a handshake that succeeded: for the functions of stream.h that describe a connection. */
const struct stream *tls_quic_description(const struct tls_quic *tls);

/* What NGTCP2_ERR_CRYPTO meant: -ERROR_TLS or -ERROR_TLS_CERTIFICATE, with a static string. */
int tls_quic_failure(const struct tls_quic *tls, const char **cause);

/* The same for an alert from the peer, which may also mean -ERROR_TLS_PROTOCOL. */
int tls_quic_alert_failure(uint8_t alert, const char **cause);

/* Call this after giving ngtcp2 packets, and before parking. */
void tls_quic_clear_errors(void);

/* Before the transport is deleted. NULL is allowed. */
void tls_quic_free(struct tls_quic *tls);

/* For secrets. It cannot fail. */
void tls_quic_random(void *into, size_t size);

/* A secret that is the same for the same `label` and the same private key of the context. */
void tls_quic_derive_secret(const struct tls_context *context, struct slice label,
                            char into[static SHA256_SIZE]);
