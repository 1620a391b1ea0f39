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

/* slot.c */
enum tls_slot_use { TLS_SLOT_SERVING, TLS_SLOT_CHALLENGE, TLS_SLOT_USES };

/* Has the connection present what the slot holds for that use. False if that is nothing. */
bool tls_slot_present(struct tls_slot *slot, enum tls_slot_use use, SSL *ssl);

/* References to slots, by name. Zeroes are none. */
struct tls_slots {
    struct tls_slot **items;
    size_t count;
    struct tls_slot *first; /* as they were given */
};

void tls_slots_init(struct tls_slots *slots, struct tls_slot *const *items, size_t count);
void tls_slots_release(struct tls_slots *slots);

/* Ignores case and a trailing dot. `name` and the result may be NULL. */
struct tls_slot *tls_slots_find(const struct tls_slots *slots, const char *name);

/* validation.c. A context with slots is set up for it. Then each connection that may turn out to be
 * a validation is allowed to, by a caller that will end it after the handshake if it does. */
#define TLS_VALIDATION_PROTOCOL \
    "\x0a"                      \
    "acme-tls/1"
void tls_validation_set_up(SSL_CTX *settings);
void tls_validation_allow(SSL *ssl);
bool tls_is_validation(const SSL *ssl);

/* context.c */
struct tls_context {
    SSL_CTX *settings;
    struct tls_certificate **certificates;
    size_t certificate_count;
    struct tls_names *names;       /* a server's, if it has certificates */
    struct tls_slots slots;        /* a server's */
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

/* The names are as in "DNS:example.com". `extra` may be NULL. Leaves the error queue as it is. */
struct tls_certificate *tls_certificate_make(const char *common_name, const char *alternative_names,
                                             X509_EXTENSION *extra);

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

/* stream.c, for quic.c. A description is a stream only for the functions that ask about a finished
 * handshake. It borrows `ssl`, and is NULL when memory is out. */
struct tls_peer;
MUST_CHECK bool tls_expect_peer(SSL *ssl, const struct tls_peer *peer);
struct stream *tls_stream_describing(SSL *ssl);
void tls_stream_forget(struct stream *description);

/* bio.c: a BIO over a stream's buffers, which never parks. NULL when memory is out. */
struct stream;
BIO *tls_bio_over(struct stream *stream);
