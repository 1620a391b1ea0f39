/* The chunked coding (RFC 9112 7.1), up to its trailers. llhttp refuses the white space that the
 * RFC allows round an extension, so chunks are read here. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

enum chunk_state {
    CHUNK_START,
    CHUNK_SIZE,
    CHUNK_BEFORE_SEMICOLON,
    CHUNK_BEFORE_NAME,
    CHUNK_NAME,
    CHUNK_AFTER_NAME,
    CHUNK_BEFORE_VALUE,
    CHUNK_VALUE,
    CHUNK_QUOTED,
    CHUNK_ESCAPED,
    CHUNK_AFTER_QUOTE,
    CHUNK_ANY_EXTENSION,
    CHUNK_SIZE_LF,
    CHUNK_DATA,
    CHUNK_DATA_CR,
    CHUNK_DATA_LF,
    CHUNK_TRAILERS, /* the last chunk has been read */
    CHUNK_INVALID,
};

/* Zeroes are the start of a request's body. */
struct h1_chunks {
    enum chunk_state state;
    /* For responses: a size line may end in white space, and its extensions may have any form. */
    bool is_lenient;
    uint64_t size; /* still to come, of the present chunk */
};

/* Takes all of `*input`, or what comes before the trailers. The data in it is moved together, in
 * place, so that many small chunks make one `*piece`. Returns NULL, or what is wrong. */
MUST_CHECK const char *h1_chunks_decode(struct h1_chunks *chunks, struct slice *input,
                                        struct slice *piece);
