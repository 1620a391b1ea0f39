/* What the files of tls/ share. No OpenSSL type shows outside this folder.
 *
 * OpenSSL's error queue belongs to the thread, and a fiber may change threads when it parks. So
 * whoever makes a call that fails also empties the queue, before it parks. */
#pragma once

#include "base/slice.h"
#include "tls/context.h"
#include "tls/file.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

/* The first cause in the error queue, as a static string. Empties the queue. */
const char *tls_take_error(void);

/* context.c */
struct tls_context {
    SSL_CTX *settings;
    struct tls_certificate **certificates;
    size_t certificate_count;
    struct tls_names *names;       /* a server's */
    struct tls_sessions *sessions; /* a client's, if it resumes */
};

struct tls_context *tls_context_create(const SSL_METHOD *method);
struct tls_context *tls_context_of(const SSL *ssl);

/* If `result` is a failure, frees the context and returns NULL. */
struct tls_context *tls_context_unless_failed(struct tls_context *context, int result);

/* Takes over a certificate. */
void tls_context_adopt(struct tls_context *context, struct tls_certificate *certificate);

/* Makes it what new connections present, for its type of key. */
void tls_context_use(struct tls_context *context, const struct tls_certificate *certificate);

/* Reads authorities into `file`, and has peers verified against them. */
MUST_CHECK int tls_context_trust(struct tls_context *context, struct tls_file *file,
                                 const char *path, struct problem *problem);

/* certificate.c */
struct tls_certificate {
    char *file;
    X509 *leaf;
    STACK_OF(X509) * chain;
    EVP_PKEY *key;
    char **names; /* its DNS names, or else its common name */
    size_t name_count;
    struct metric *expiry; /* NULL until it is published; its context closes it */
};

/* Takes over `leaf` and `key`. */
struct tls_certificate *tls_certificate_create(const char *file, X509 *leaf, EVP_PKEY *key);
void tls_certificate_publish(struct tls_certificate *certificate);

/* False for NULL. */
bool tls_has_expired(const X509 *certificate);

/* self_signed.c: NULL on failure. */
struct tls_certificate *tls_certificate_self_signed(struct problem *problem);

/* tickets.c */
void tls_issue_tickets(SSL_CTX *settings);

/* sessions.c */
struct tls_sessions *tls_sessions_create(SSL_CTX *settings);
void tls_sessions_free(struct tls_sessions *sessions);

/* Before and after a client's handshake. They do nothing unless its context resumes. */
MUST_CHECK int tls_session_offer(SSL *ssl, int fd, const char *name);
void tls_session_conclude(SSL *ssl, int result);

/* credentials.c */
struct tls_credentials {
    struct slice subject, certificate; /* these point into `bytes` */
    char bytes[];
};

/* Release with free. NULL when memory is out. */
struct tls_credentials *tls_credentials_of(const X509 *certificate);

/* bio.c: a BIO over a stream's buffers, which never parks. NULL when memory is out. */
struct stream;
BIO *tls_bio_over(struct stream *stream);
