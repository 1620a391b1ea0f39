/* TLS as a stream over a stream.
 *
 * Both calls park for the handshake. If it succeeds, `*stream` becomes the TLS stream, which owns
 * the one that it replaces. If not, `*stream` is left open, perhaps with an alert to send, and
 * `*cause` is a static string or NULL. The codes -ERROR_TLS and -ERROR_TLS_CERTIFICATE are TLS's.
 */
#pragma once

#include "net/stream.h"
#include "tls/context.h"

/* Gives -ERROR_CLOSED after answering a slot's challenge. */
MUST_CHECK int tls_accept(struct stream **stream, struct tls_context *context, uint64_t until_ns,
                          const char **cause);

struct tls_peer {
    const char *name;     /* that its certificate must be for: a DNS name or an IP address */
    const char *protocol; /* to ask for by ALPN, or NULL */
};

MUST_CHECK int tls_connect(struct stream **stream, struct tls_context *context,
                           const struct tls_peer *peer, uint64_t until_ns, const char **cause);

/* The cause that tls_connect gives when its time runs out. */
#define TLS_HANDSHAKE_TIMED_OUT "The TLS handshake timed out"

/* Why a read failed with -ERROR_TLS, as a static string. NULL if none has, or for cleartext. */
const char *tls_failure_cause(const struct stream *stream);

/* What ALPN has agreed on for a TLS stream; empty if nothing. */
struct slice tls_protocol(const struct stream *stream);

/* As "TLSv1.3" and "TLS_AES_128_GCM_SHA256". Both are static strings. */
struct slice tls_version(const struct stream *stream);
struct slice tls_cipher(const struct stream *stream);

/* The name that the client asked for (SNI); empty if none. It lasts as long as the stream, and is
 * the client's own text, which may hold any byte but NUL. */
struct slice tls_server_name(const struct stream *stream);

bool tls_was_resumed(const struct stream *stream);

/* Who the client of a TLS stream has proved to be: the subject of its certificate as in RFC 2253,
 * and the certificate as RFC 9440's Client-Cert. Both are printable ASCII, last as long as the
 * stream, and are empty if it has shown none. */
struct slice tls_client_subject(const struct stream *stream);
struct slice tls_client_certificate(const struct stream *stream);
