#include "http/h1/splice.h"

#include "http/h1/h1.h"
#include "net/sendfile.h"

#include <stdio.h>
#include <stdlib.h>

/* A message that fits in one read is cheaper to copy, and so are small chunks. */
enum { LEAST_MESSAGE_SIZE = BUFFER_SMALL, LEAST_CHUNK_SIZE = 6 << 10 };

static bool is_h1(const struct http_channel *channel)
{
    return channel->codec->read_body == h1_read_body;
}

/* How much can be spliced from here on. */
static uint64_t first_size(const struct h1 *reader, const struct h1 *writer)
{
    if (reader->in.framing != writer->out.framing)
        return 0;
    if (reader->in.framing == H1_LENGTH)
        return writer->out.remaining == reader->in.remaining ? reader->in.remaining : 0;
    const struct h1_chunks *chunks = &reader->in.chunks;
    bool is_in_chunk = reader->in.framing == H1_CHUNKED && chunks->state == CHUNK_DATA;
    return is_in_chunk && chunks->size >= LEAST_CHUNK_SIZE ? chunks->size : 0;
}

static bool is_chunked(const struct h1_splice *splice)
{
    return splice->reader->in.framing == H1_CHUNKED;
}

bool h1_splice_open(struct h1_splice *splice, struct http_channel *from, struct http_channel *to)
{
    if (!is_h1(from) || !is_h1(to))
        return false;
    struct h1 *reader = h1_of(from), *writer = h1_of(to);
    *splice = (struct h1_splice){
        .reader = reader, .writer = writer, .remaining = first_size(reader, writer)};
    if (splice->remaining == 0 || to->bytes_written + splice->remaining <= LEAST_MESSAGE_SIZE ||
        !splice_open(&splice->splice, reader->stream, writer->stream))
        return false;
    if (!is_chunked(splice) || h1_begin_chunk(writer, splice->remaining) == 0)
        return true;
    h1_splice_close(splice);
    return false;
}

void h1_splice_close(struct h1_splice *splice)
{
    splice_close(&splice->splice);
}

/* Returns how many of the bytes are data. */
static size_t count_read(struct h1_splice *splice, size_t size)
{
    struct h1 *reader = splice->reader;
    size_t framing_size = MIN(size, splice->framing_size);
    splice->remaining -= size;
    splice->framing_size -= framing_size;
    if (is_chunked(splice)) {
        reader->in.chunks.size = splice->remaining;
        reader->in.chunks.state = splice->remaining > 0 ? CHUNK_DATA : CHUNK_DATA_CR;
    } else {
        reader->in.remaining = splice->remaining;
        reader->channel.read_ended = splice->remaining == 0;
    }
    return size - framing_size;
}

/* The framing between two chunks goes through the pipe only if it is, byte for byte, what weft
 * would write there. */
static bool include_next_chunk(struct h1_splice *splice)
{
    char storage[sizeof "\r\nffffffff\r\n"], expected[sizeof storage];
    struct slice next = splice_peek(&splice->splice, storage, sizeof storage - 1);
    storage[next.size] = '\0';
    uint32_t size = (uint32_t)strtoul(storage, NULL, 16);
    size_t framing_size = (size_t)snprintf(expected, sizeof expected, "\r\n%x\r\n", size);
    if (size < LEAST_CHUNK_SIZE || strncmp(storage, expected, framing_size) != 0)
        return false;
    splice->framing_size = framing_size;
    splice->remaining = framing_size + (uint64_t)size;
    return true;
}

ssize_t h1_splice_read(struct h1_splice *splice, uint64_t until_ns)
{
    TRY(splice_await_batch(&splice->splice, splice->remaining));
    ssize_t size = splice_fill(&splice->splice, splice->remaining, until_ns);
    if (size <= 0)
        return size ? size : -ERROR_TRUNCATED;
    size_t data_size = count_read(splice, (size_t)size);
    while (is_chunked(splice) && splice->remaining == 0 && include_next_chunk(splice) &&
           splice->splice.held < PIPE_SIZE) {
        TRY(size = splice_fill_more(&splice->splice, splice->remaining));
        data_size += count_read(splice, (size_t)size);
    }
    return (ssize_t)data_size;
}

int h1_splice_write(struct h1_splice *splice)
{
    struct h1 *writer = splice->writer;
    writer->channel.bytes_written += splice->splice.held;
    if (!is_chunked(splice))
        writer->out.remaining -= splice->splice.held;
    if (!is_chunked(splice) || splice->remaining > 0)
        return splice_drain(&splice->splice, SPLICE_THEN_NOTHING);
    TRY(splice_drain(&splice->splice, SPLICE_THEN_OUTPUT));
    return h1_end_chunk(writer);
}

bool h1_can_send_file(struct http_channel *to, uint64_t size)
{
    if (!is_h1(to))
        return false;
    const struct h1 *writer = h1_of(to);
    return writer->out.framing == H1_LENGTH && writer->out.remaining >= size &&
           !stream_is_layered(writer->stream);
}

ssize_t h1_send_file(struct http_channel *to, int fd, uint64_t offset, size_t size)
{
    struct h1 *h1 = h1_of(to);
    ssize_t sent = socket_send_file(h1->stream->socket, fd, offset, size);
    if (sent > 0) {
        h1->out.remaining -= (uint64_t)sent;
        to->bytes_written += (uint64_t)sent;
    }
    return sent;
}
