/* What the files of tls/ share. No OpenSSL type shows outside this folder.
 *
 * OpenSSL's error queue belongs to the thread, and a fiber may change threads when it parks. So
 * whoever makes a call that fails also empties the queue, before it parks. */
#pragma once

#include "base/slice.h"
#include "tls/context.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

struct tls_context {
    SSL_CTX *settings;
};

/* The first cause in the error queue, as a static string. Empties the queue. */
const char *tls_take_error(void);

/* identity.c */
MUST_CHECK int tls_use_identity(SSL_CTX *settings, const struct tls_identity *identity,
                                struct problem *problem);
MUST_CHECK int tls_use_self_signed(SSL_CTX *settings, struct problem *problem);
MUST_CHECK int tls_check_readable(const char *file, struct problem *problem);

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
