#include "server/compress/encoder.h"

#include "base/error.h"

#define ZLIB_CONST
#include <brotli/encode.h>
#include <endian.h>
#include <libdeflate.h>
#include <pthread.h>
#include <stdlib.h>
#include <zlib.h>
#include <zstd.h>

/* Each level is the last before time grows much faster than the output shrinks. */
enum { LIBDEFLATE_LEVEL = 2, ZLIB_LEVEL = 4, ZSTD_LEVEL = 3, BROTLI_QUALITY = 4 };

/* These bound what a stream holds. Browsers refuse a zstd window above 8 MiB (RFC 9659). */
enum { STREAM_WINDOW_BITS = 17, STREAM_TABLE_BITS = 14, DEFLATE_WINDOW = 1 << MAX_WBITS };

/* The room that a library gets at least, each time that it is asked for output. */
enum { OUTPUT_STEP = 4 << 10 };

/* What one call uses and the next does not need, so that all the streams of a thread share it.
 * Each member is made on first use. */
struct contexts {
    struct libdeflate_compressor *libdeflate;
    z_stream zlib;
    ZSTD_CCtx *zstd;
};

static pthread_key_t contexts_key;

static void free_contexts(void *argument)
{
    struct contexts *contexts = argument;
    libdeflate_free_compressor(contexts->libdeflate);
    deflateEnd(&contexts->zlib);
    ZSTD_freeCCtx(contexts->zstd);
    free(contexts);
}

static void create_contexts_key(void)
{
    pthread_key_create(&contexts_key, free_contexts);
}

/* NULL when memory is out. */
static struct contexts *thread_contexts(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_contexts_key);
    struct contexts *contexts = pthread_getspecific(contexts_key);
    if (contexts)
        return contexts;
    contexts = calloc(1, sizeof *contexts);
    if (pthread_setspecific(contexts_key, contexts) == 0)
        return contexts;
    free(contexts);
    return NULL;
}

static uint32_t room_in(const struct buffer *buffer)
{
    return buffer->capacity - buffer->end;
}

/* libdeflate takes less than half of zlib's time, but it cannot leave a stream open. */
static int gzip_whole(struct contexts *contexts, struct slice body, struct buffer **output)
{
    if (!contexts->libdeflate)
        contexts->libdeflate = libdeflate_alloc_compressor(LIBDEFLATE_LEVEL);
    if (!contexts->libdeflate)
        return -ENOMEM;
    size_t bound = libdeflate_gzip_compress_bound(contexts->libdeflate, body.size);
    char *room = buffer_reserve(output, bound);
    if (!room)
        return -ENOMEM;
    (*output)->end +=
        (uint32_t)libdeflate_gzip_compress(contexts->libdeflate, body.data, body.size, room, bound);
    return 0;
}

static struct slice tail_of(struct slice slice, size_t size)
{
    return slice_after(slice, slice.size - MIN(size, slice.size));
}

/* Each block starts afresh, with the bytes before it as its dictionary, as in pigz. Loading them
 * takes time, so a small block gets only a few. */
static int deflate_block(z_stream *zlib, struct slice history, struct slice block,
                         enum block_kind kind, struct buffer **output)
{
    enum { MEMORY_LEVEL = 8, LEAST_HISTORY = 2 << 10, HISTORY_RATIO = 8 };
    if ((zlib->state ? deflateReset(zlib)
                     : deflateInit2(zlib, ZLIB_LEVEL, Z_DEFLATED, -MAX_WBITS, MEMORY_LEVEL,
                                    Z_DEFAULT_STRATEGY)) != Z_OK)
        return -ENOMEM;
    history = tail_of(history, LEAST_HISTORY + HISTORY_RATIO * block.size);
    if (history.size > 0)
        deflateSetDictionary(zlib, (const Bytef *)history.data, (uInt)history.size);
    zlib->next_in = (const Bytef *)block.data;
    zlib->avail_in = (uInt)block.size;
    do {
        if (!(zlib->next_out = (Bytef *)buffer_reserve(output, OUTPUT_STEP)))
            return -ENOMEM;
        zlib->avail_out = room_in(*output);
        deflate(zlib, kind == BLOCK_LAST ? Z_FINISH : Z_SYNC_FLUSH);
        (*output)->end = (*output)->capacity - zlib->avail_out;
    } while (zlib->avail_out == 0);
    return 0;
}

static int remember(struct encoder *encoder, struct slice block)
{
    if (!encoder->gzip.history && !(encoder->gzip.history = malloc(DEFLATE_WINDOW)))
        return -ENOMEM;
    char *history = encoder->gzip.history;
    block = tail_of(block, DEFLATE_WINDOW);
    struct slice kept =
        tail_of((struct slice){history, encoder->gzip.history_size}, DEFLATE_WINDOW - block.size);
    memmove(history, kept.data, kept.size);
    slice_put(history + kept.size, block);
    encoder->gzip.history_size = kept.size + block.size;
    return 0;
}

static int encode_gzip(struct encoder *encoder, struct slice block, enum block_kind kind,
                       struct buffer **output)
{
    struct contexts *contexts = thread_contexts();
    if (!contexts)
        return -ENOMEM;
    if (!encoder->has_begun && kind == BLOCK_LAST)
        return gzip_whole(contexts, block, output);
    if (!encoder->has_begun) /* RFC 1952: deflate, no flags, no time, an unknown system */
        TRY(buffer_append(output, SLICE("\x1f\x8b\x08\0\0\0\0\0\0\xff")));

    struct slice history = {encoder->gzip.history, encoder->gzip.history_size};
    TRY(deflate_block(&contexts->zlib, history, block, kind, output));
    encoder->gzip.crc = libdeflate_crc32(encoder->gzip.crc, block.data, block.size);
    encoder->gzip.size += (uint32_t)block.size;
    if (kind == BLOCK_INNER)
        return remember(encoder, block);
    uint32_t trailer[] = {htole32(encoder->gzip.crc), htole32(encoder->gzip.size)};
    return buffer_append(output, (struct slice){(const char *)trailer, sizeof trailer});
}

static int zstd_whole(struct slice body, struct buffer **output)
{
    struct contexts *contexts = thread_contexts();
    if (!contexts || (!contexts->zstd && !(contexts->zstd = ZSTD_createCCtx())))
        return -ENOMEM;
    size_t bound = ZSTD_compressBound(body.size);
    char *room = buffer_reserve(output, bound);
    if (!room)
        return -ENOMEM;
    size_t size = ZSTD_compressCCtx(contexts->zstd, room, bound, body.data, body.size, ZSTD_LEVEL);
    if (ZSTD_isError(size))
        return -ENOMEM;
    (*output)->end += (uint32_t)size;
    return 0;
}

static int begin_zstd(struct encoder *encoder)
{
    if (!(encoder->zstd = ZSTD_createCCtx()))
        return -ENOMEM;
    ZSTD_CCtx_setParameter(encoder->zstd, ZSTD_c_compressionLevel, ZSTD_LEVEL);
    ZSTD_CCtx_setParameter(encoder->zstd, ZSTD_c_windowLog, STREAM_WINDOW_BITS);
    ZSTD_CCtx_setParameter(encoder->zstd, ZSTD_c_hashLog, STREAM_TABLE_BITS);
    ZSTD_CCtx_setParameter(encoder->zstd, ZSTD_c_chainLog, STREAM_TABLE_BITS);
    return 0;
}

static int encode_zstd(struct encoder *encoder, struct slice block, enum block_kind kind,
                       struct buffer **output)
{
    if (!encoder->has_begun && kind == BLOCK_LAST)
        return zstd_whole(block, output);
    if (!encoder->has_begun)
        TRY(begin_zstd(encoder));
    ZSTD_inBuffer input = {block.data, block.size, 0};
    for (size_t pending = 1; pending > 0;) {
        char *room = buffer_reserve(output, OUTPUT_STEP);
        if (!room)
            return -ENOMEM;
        ZSTD_outBuffer made = {room, room_in(*output), 0};
        pending = ZSTD_compressStream2(encoder->zstd, &made, &input,
                                       kind == BLOCK_LAST ? ZSTD_e_end : ZSTD_e_flush);
        if (ZSTD_isError(pending))
            return -ENOMEM;
        (*output)->end += (uint32_t)made.pos;
    }
    return 0;
}

/* Brotli cannot reset a state, so each body has its own. */
static int begin_brotli(struct encoder *encoder)
{
    if (!(encoder->brotli = BrotliEncoderCreateInstance(NULL, NULL, NULL)))
        return -ENOMEM;
    BrotliEncoderSetParameter(encoder->brotli, BROTLI_PARAM_QUALITY, BROTLI_QUALITY);
    BrotliEncoderSetParameter(encoder->brotli, BROTLI_PARAM_LGWIN, STREAM_WINDOW_BITS);
    return 0;
}

static int encode_brotli(struct encoder *encoder, struct slice block, enum block_kind kind,
                         struct buffer **output)
{
    if (!encoder->has_begun)
        TRY(begin_brotli(encoder));
    BrotliEncoderOperation operation =
        kind == BLOCK_LAST ? BROTLI_OPERATION_FINISH : BROTLI_OPERATION_FLUSH;
    const uint8_t *input = (const uint8_t *)block.data;
    do {
        uint8_t *into = (uint8_t *)buffer_reserve(output, OUTPUT_STEP);
        if (!into)
            return -ENOMEM;
        size_t room = room_in(*output);
        if (!BrotliEncoderCompressStream(encoder->brotli, operation, &block.size, &input, &room,
                                         &into, NULL))
            return -ENOMEM;
        (*output)->end = (*output)->capacity - (uint32_t)room;
    } while (block.size > 0 || BrotliEncoderHasMoreOutput(encoder->brotli));
    return 0;
}

int encoder_encode(struct encoder *encoder, struct slice block, enum block_kind kind,
                   struct buffer **output)
{
    static int (*const encode[])(struct encoder *, struct slice, enum block_kind,
                                 struct buffer **) = {[COMPRESSION_ZSTD] = encode_zstd,
                                                      [COMPRESSION_BROTLI] = encode_brotli,
                                                      [COMPRESSION_GZIP] = encode_gzip};
    /* To libdeflate_crc32, a null pointer means "start again". */
    TRY(encode[encoder->coding](encoder, block.data ? block : SLICE(""), kind, output));
    encoder->has_begun = true;
    return 0;
}

void encoder_release(struct encoder *encoder)
{
    free(encoder->gzip.history);
    ZSTD_freeCCtx(encoder->zstd);
    BrotliEncoderDestroyInstance(encoder->brotli);
    *encoder = (struct encoder){.coding = encoder->coding};
}
