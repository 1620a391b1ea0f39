/* The settings that TLS connections share: TLS 1.2 and 1.3, certificates, and whom to trust. A
 * context is made at set-up, and may then be used from any worker. */
#pragma once

#include "tls/certificate.h"

#include <stdbool.h>

struct tls_context;
struct tls_slot;

enum tls_client_auth { TLS_CLIENT_AUTH_REQUIRED, TLS_CLIENT_AUTH_OPTIONAL };

struct tls_server_options {
    /* Chosen by server name; the first is the fallback. With none, and no slots, it makes one for
     * localhost. */
    struct tls_certificate *const *certificates;
    size_t certificate_count;
    /* A slot with a certificate wins for its name. With no `certificates`, the first slot is the
     * fallback, and a handshake for an empty slot fails. */
    struct tls_slot *const *slots;
    size_t slot_count;
    bool self_signed; /* makes that certificate beside slots too */
    /* For ALPN, the favourite first, each after a byte that holds its length. A static string.
     * If it is empty, what clients offer is ignored. */
    const char *protocols;
    const char *client_ca_file; /* NULL not to ask clients for certificates */
    enum tls_client_auth client_auth;
    /* A session can resume in any context with the same `realm`, such as a listener's name, and the
     * same requirements for client certificates. */
    const char *realm;
};

/* Takes over the certificates, whatever the result. NULL on failure. */
struct tls_context *tls_server_context(const struct tls_server_options *options,
                                       struct problem *problem);

struct tls_client_options {
    const char *ca_file;          /* NULL for the system's authorities, which are read only once */
    bool insecure;                /* accepts any certificate */
    bool resumes;                 /* offers each server its last session */
    bool renegotiates;            /* when a TLS 1.2 server asks */
    struct tls_identity identity; /* to show to servers, if any */
};

/* NULL on failure. */
struct tls_context *tls_client_context(const struct tls_client_options *options,
                                       struct problem *problem);

/* Hands a client's context, which has no identity yet, a certificate to show to servers. */
void tls_client_present(struct tls_context *context, struct tls_certificate *certificate);

/* These narrow what a new context agrees on. Each of the `words` may be several, with colons
 * between them. They return 0, or -EINVAL with a problem that names the bad word. */
void tls_context_require_1_3(struct tls_context *context);
MUST_CHECK int tls_context_set_ciphers(struct tls_context *context, const char *const *words,
                                       size_t count, struct problem *problem);
MUST_CHECK int tls_context_set_groups(struct tls_context *context, const char *const *words,
                                      size_t count, struct problem *problem);

/* Exposes the expiry metric of each of its certificates, until tls_context_free. If several
 * contexts have a certificate with the same file and name, the last one published is shown. */
void tls_context_publish(struct tls_context *context);

/* Streams that are open or in their handshake keep what they need of it. NULL is allowed. */
void tls_context_free(struct tls_context *context);
