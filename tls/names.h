/* Finds a server's certificates by the name that a client asks for. Private to tls/. It is built
 * at set-up, and only read from then on. */
#pragma once

#include "tls/certificate.h"

enum { TLS_KEY_TYPES = 5 }; /* RSA, RSA-PSS, ECDSA, Ed25519 and Ed448 */

/* For one name, the first certificate with each type of key. OpenSSL picks among them. */
struct tls_choice {
    const struct tls_certificate *items[TLS_KEY_TYPES];
    unsigned count;
};

/* There must be at least one certificate, and all must outlive the result. Release with free. */
struct tls_names *tls_names_create(struct tls_certificate *const *certificates, size_t count);

/* Looks for the exact name, and then for a wildcard that covers its first label. If neither is
 * there, it returns the fallback: the first certificate, with those of other key types that share
 * its first name. Case and a trailing dot are ignored. `name` may be NULL. */
const struct tls_choice *tls_names_find(const struct tls_names *names, const char *name);
