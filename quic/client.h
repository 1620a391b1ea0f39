/* A client's QUIC connection, on a UDP socket of its own. */
#pragma once

#include "quic/connection.h"
#include "tls/stream.h"

struct quic_target {
    const struct address *address;
    const struct address *source; /* NULL for any */
    struct tls_context *tls;
    struct tls_peer peer;
};

/* Parks for the handshake. The connection belongs to the caller's strand, which must be pinned, and
 * keeps itself alive with PINGs. After a failure, `*cause` is a static string or NULL. */
MUST_CHECK int quic_connect(struct quic_connection **connection, const struct quic_target *target,
                            uint64_t until_ns, const char **cause);
