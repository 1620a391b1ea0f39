/* Compresses one body, a block at a time, with any of the codings. Nothing here parks. */
#pragma once

#include "config/route/compress.h"
#include "sched/buffer.h"

/* The most input for one call, which takes a few milliseconds at most. */
enum { ENCODER_BLOCK_SIZE = 128 << 10 };

enum block_kind { BLOCK_INNER, BLOCK_LAST };

/* Zeroes, with `coding` set, are ready for use. A body that is a single block leaves nothing here.
 * Between the blocks of a longer one, gzip keeps 32 KiB, and zstd and br up to about 1 MiB. */
struct encoder {
    enum compression coding;
    bool has_begun;
    struct {
        uint32_t crc, size;
        char *history; /* the latest input */
        size_t history_size;
    } gzip;
    struct ZSTD_CCtx_s *zstd;
    struct BrotliEncoderStateStruct *brotli;
};

/* Appends to `*output` all that a client needs to decode the body up to the end of `block`.
 * Returns 0 or -ENOMEM. */
MUST_CHECK int encoder_encode(struct encoder *encoder, struct slice block, enum block_kind kind,
                              struct buffer **output);

/* May be called more than once. */
void encoder_release(struct encoder *encoder);
