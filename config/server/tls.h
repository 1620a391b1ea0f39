/* The TLS settings of listeners and upstreams. */
#pragma once

#include "config/server/acme.h"

struct certificate_config {
    struct section section;
    const char *cert;
    const char *key; /* the same path as `cert` if it was left out */
};

enum client_auth { CLIENT_AUTH_REQUIRED, CLIENT_AUTH_OPTIONAL };

enum tls_min_version { TLS_MIN_VERSION_1_2, TLS_MIN_VERSION_1_3 };

/* What a handshake may agree on. An empty list leaves the default. A word may be several, with
 * colons between them; only the TLS library can tell whether they are good. */
struct tls_algorithms {
    enum tls_min_version min_version;
    ARRAY_OF(const char *) ciphers, groups;
};

/* When enabled, it has certificates or self_signed, or acme, or acme and one of those. */
struct listener_tls_config {
    struct section section;
    bool enabled;
    bool self_signed;
    ARRAY_OF(struct certificate_config) certificates;
    struct listener_acme_config acme;
    const char *client_ca; /* NULL if clients are not asked for certificates */
    enum client_auth client_auth;
    struct tls_algorithms algorithms;
};

/* For the servers whose scheme is https. */
struct upstream_tls_config {
    struct section section;
    const char *ca; /* NULL for the system's */
    bool verify;
    const char *server_name; /* NULL for each server's own host */
    const char *cert, *key;  /* NULL for none, and for a key in the certificate's file */
    bool resume;
    bool renegotiate;
    struct tls_algorithms algorithms;
};

extern const struct schema listener_tls_schema, upstream_tls_schema;

/* Adds each file that the settings name to a digest, with `add`. */
typedef uint64_t file_digester(uint64_t digest, const char *path);
uint64_t listener_tls_add_files(const struct listener_tls_config *tls, uint64_t digest,
                                file_digester *add);
uint64_t upstream_tls_add_files(const struct upstream_tls_config *tls, uint64_t digest,
                                file_digester *add);
