#include "server/compress/writer.h"

#include "server/request/body_writer.h"

#include <stdatomic.h>

/* A short body of known length is on its way already, but may come in several packets. */
#define GATHER_NS (5 * MILLISECOND)

struct compress_writer {
    struct body_writer writer;
    struct encoder encoder;
    struct buffer *gathered; /* up to a block of input */
    const struct compress_metrics *metrics;
    bool is_counted; /* in large_states */
};

static atomic_uint large_states;

static struct compress_writer *own(struct body_writer *writer)
{
    return CONTAINER_OF(writer, struct compress_writer, writer);
}

static bool count_large_state(void)
{
    if (atomic_fetch_add(&large_states, 1) < COMPRESS_LARGE_STATE_LIMIT)
        return true;
    atomic_fetch_sub(&large_states, 1);
    return false;
}

static void release_encoder(struct compress_writer *compress)
{
    encoder_release(&compress->encoder);
    if (compress->is_counted)
        atomic_fetch_sub(&large_states, 1);
    compress->is_counted = false;
}

/* All that can be given back is, before a slow client makes this wait. */
static int pass_gathered(struct compress_writer *compress, enum block_kind kind)
{
    AT_EXIT(buffer_give) struct buffer *output = NULL;
    TRY(encoder_encode(&compress->encoder, buffer_slice(compress->gathered), kind, &output));
    metric_add(compress->metrics->input, (int64_t)buffer_size(compress->gathered));
    metric_add(compress->metrics->output, (int64_t)buffer_size(output));
    buffer_give(&compress->gathered);
    if (kind == BLOCK_LAST)
        release_encoder(compress);
    return body_writer_pass(&compress->writer, buffer_slice(output));
}

static int write_piece(struct body_writer *writer, struct slice piece)
{
    struct compress_writer *compress = own(writer);
    for (;;) {
        struct slice part =
            slice_first(piece, ENCODER_BLOCK_SIZE - buffer_size(compress->gathered));
        TRY(buffer_append(&compress->gathered, part));
        piece = slice_after(piece, part.size);
        if (piece.size == 0)
            return 0;
        TRY(pass_gathered(compress, BLOCK_INNER));
        TRY(exchange_safepoint(writer->exchange));
    }
}

static int flush(struct body_writer *writer)
{
    if (own(writer)->gathered)
        TRY(pass_gathered(own(writer), BLOCK_INNER));
    return body_writer_pass_flush(writer);
}

static int end(struct body_writer *writer, const struct http_fields *trailers)
{
    /* One turn of a connection may hold many short bodies, as HTTP/2 streams do. */
    TRY(fiber_safepoint());
    TRY(pass_gathered(own(writer), BLOCK_LAST));
    return body_writer_pass_end(writer, trailers);
}

static int clean_up(struct cleanup *cleanup)
{
    struct compress_writer *compress =
        CONTAINER_OF(cleanup, struct compress_writer, writer.cleanup);
    buffer_give(&compress->gathered);
    release_encoder(compress);
    return 0;
}

int compress_writer_push(struct exchange *exchange, const struct http_head *response,
                         enum compression coding, const struct compress_metrics *metrics)
{
    bool is_short = response->has_length && response->length <= ENCODER_BLOCK_SIZE;
    struct compress_writer *compress = arena_allocate(exchange->arena, sizeof *compress);
    if (!compress)
        return -ENOMEM;
    *compress = (struct compress_writer){
        .writer = {write_piece, flush, end, .cleanup = {.name = "compression", .run = clean_up},
                   .gathers_until_ns = is_short ? clock_after(clock_now(), GATHER_NS) : 0},
        .encoder.coding = coding,
        .metrics = metrics,
        .is_counted = !is_short && coding != COMPRESSION_GZIP,
    };
    if (compress->is_counted && !count_large_state())
        return -EBUSY;
    int result = exchange_push_writer(exchange, &compress->writer);
    if (result < 0)
        release_encoder(compress);
    else
        metric_add(metrics->responses, 1);
    return result;
}
