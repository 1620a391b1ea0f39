/* A certificate to present, with its chain and its key. For set-up: loading blocks the thread. */
#pragma once

#include "base/error.h"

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
