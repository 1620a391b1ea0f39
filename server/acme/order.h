/* Getting one certificate for one name (RFC 8555 7.4 and 7.5). */
#pragma once

#include "server/acme/session.h"
#include "tls/slot.h"

enum acme_challenge { ACME_HTTP_01, ACME_TLS_ALPN_01 };

struct acme_order {
    const char *name;
    struct tls_slot *slot;
    const char *replaces;          /* the identifier of the last certificate, or NULL */
    enum acme_challenge challenge; /* to try first; becomes the one that has worked */
};

/* Opens the session, and parks for up to some minutes. If one type of challenge fails, it tries the
 * other. Adds the certificate, its chain and its new key to `pem`. */
MUST_CHECK int acme_order_run(struct acme_order *order, struct acme_session *session,
                              struct text *pem);

/* Opens the session, and asks when to renew (RFC 9773). Leaves `advice` at zeroes if the authority
 * gives none. */
MUST_CHECK int acme_ask_advice(struct acme_session *session, const char *certificate_id,
                               struct acme_advice *advice);
