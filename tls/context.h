/* The settings that TLS connections share: TLS 1.2 and 1.3, certificates, and whom to trust. A
 * context is made at set-up, and may then be used from any worker. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

struct tls_context;

/* PEM files. The certificate may be followed by its chain. With no key file, the key is in the
 * certificate's. */
struct tls_identity {
    const char *certificate_file, *key_file;
};

struct tls_server_options {
    const struct tls_identity *identities; /* with none, it makes a certificate for localhost */
    size_t identity_count;
    /* For ALPN, the favourite first, each after a byte that holds its length. A static string. */
    const char *protocols;
};

/* NULL on failure. */
struct tls_context *tls_server_context(const struct tls_server_options *options,
                                       struct problem *problem);

struct tls_client_options {
    const char *ca_file;          /* NULL for the system's authorities */
    bool insecure;                /* accepts any certificate */
    struct tls_identity identity; /* to show to servers, if any */
};

/* NULL on failure. */
struct tls_context *tls_client_context(const struct tls_client_options *options,
                                       struct problem *problem);

/* Its streams must be closed first. NULL is allowed. */
void tls_context_free(struct tls_context *context);
