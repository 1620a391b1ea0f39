/* Files of certificates and keys, as people have them. Private to tls/.
 *
 * PEM blocks may come in any order, with any line ends, and with anything before, between and
 * after them. A file with no block is read as DER. */
#pragma once

#include "base/error.h"

#include <openssl/x509.h>
#include <stdbool.h>

/* Zeroes are a file with nothing in it. */
struct tls_file {
    const char *path;
    STACK_OF(X509) * certificates; /* in the file's order; NULL if there is none */
    EVP_PKEY *key;                 /* the first */
    bool has_encrypted_key;
    const char *instead; /* what else it holds, in words for a message; or NULL */
};

/* Declares a file that is released at the end of the block. */
#define TLS_FILE(name) AT_EXIT(tls_file_release) struct tls_file name = {0}

/* Blocks the thread. Fails if the file is unreadable, empty or damaged. */
MUST_CHECK int tls_file_read(struct tls_file *file, const char *path, struct problem *problem);

/* Both fail by saying what the file holds instead. */
MUST_CHECK int tls_file_require_certificate(const struct tls_file *file, struct problem *problem);
MUST_CHECK int tls_file_require_key(const struct tls_file *file, struct problem *problem);

void tls_file_release(struct tls_file *file);
