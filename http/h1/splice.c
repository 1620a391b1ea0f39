#include "http/h1/splice.h"

#include "http/h1/h1.h"
#include "net/sendfile.h"

/* Below this, setting up a pipe costs more than the copies that it saves. */
enum { LEAST_SIZE = 128 << 10 };

static bool is_h1(const struct http_channel *channel)
{
    return channel->codec->read_body == h1_read_body;
}

bool h1_splice_open(struct splice *splice, struct http_channel *from, struct http_channel *to)
{
    if (!is_h1(from) || !is_h1(to))
        return false;
    const struct h1 *reader = h1_of(from), *writer = h1_of(to);
    return reader->in.framing == H1_LENGTH && reader->in.remaining >= LEAST_SIZE &&
           writer->out.framing == H1_LENGTH && writer->out.remaining == reader->in.remaining &&
           splice_open(splice, reader->stream, writer->stream);
}

ssize_t h1_splice_read(struct splice *splice, struct http_channel *from, uint64_t until_ns)
{
    struct h1 *h1 = h1_of(from);
    ssize_t size = splice_fill(splice, h1->in.remaining, until_ns);
    if (size <= 0)
        return size ? size : -ERROR_TRUNCATED;
    h1->in.remaining -= (uint64_t)size;
    from->read_ended = h1->in.remaining == 0;
    return size;
}

int h1_splice_write(struct splice *splice, struct http_channel *to)
{
    h1_of(to)->out.remaining -= splice->held;
    to->bytes_written += splice->held;
    return splice_drain(splice);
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
