/* A certificate to present, with its chain and its key. For set-up: loading blocks the thread. */
#pragma once

#include "base/error.h"
#include "base/text.h"

struct tls_certificate;

/* Files in PEM or DER. The certificate may be followed by its chain. With no key file, the key is
 * in the certificate's. */
struct tls_identity {
    const char *certificate_file, *key_file;
};

/* Gives -ERROR_TLS_CERTIFICATE if the certificate's file is at fault, and -ERROR_TLS if the key's
 * is. One that is out of date loads, with a warning in the log. */
MUST_CHECK int tls_certificate_load(struct tls_certificate **certificate,
                                    const struct tls_identity *identity, struct problem *problem);

/* For one that no context has taken over. NULL is allowed. */
void tls_certificate_free(struct tls_certificate *certificate);

/* In seconds since 1970. */
struct tls_validity {
    int64_t from_s, until_s;
};

struct tls_validity tls_certificate_validity(const struct tls_certificate *certificate);
bool tls_certificate_covers(const struct tls_certificate *certificate, const char *name);

/* Adds the identifier of RFC 9773 4.1; nothing if the certificate does not name its issuer's key.
 */
void tls_certificate_write_id(const struct tls_certificate *certificate, struct text *into);

/* Sets `covered[i]` if the first certificate in the file is for `names[i]`. A file that cannot be
 * read covers nothing. */
void tls_certificate_file_covers(const char *path, const char *const *names, size_t count,
                                 bool *covered);
