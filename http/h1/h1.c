#include "http/h1/h1.h"

int h1_drain(struct http_channel *channel)
{
    return stream_drain(h1_of(channel)->stream);
}

void h1_set_write_timeout(struct http_channel *channel, uint64_t timeout_ns)
{
    stream_set_write_timeout(h1_of(channel)->stream, timeout_ns);
}

static const struct http_codec codec = {
    .read_head = h1_read_head,
    .read_body = h1_read_body,
    .write_head = h1_write_head,
    .write_body = h1_write_body,
    .write_end = h1_write_end,
    .drain = h1_drain,
    .set_write_timeout = h1_set_write_timeout,
};

void h1_init(struct h1 *h1, enum h1_role role, struct stream *stream, struct arena *arena)
{
    *h1 = (struct h1){.channel = {.codec = &codec, .arena = arena}, .stream = stream, .role = role};
}

void h1_become_tunnel(struct h1 *h1)
{
    h1->in.framing = H1_UNTIL_CLOSE;
    h1->in.remaining = UINT64_MAX;
    h1->out.framing = H1_TUNNEL;
    h1->channel.read_ended = h1->channel.write_ended = false;
    h1->closes = true;
}

/* Old clients follow a body with an empty line, which must not count as the next request begun. */
static void skip_empty_lines(struct stream *stream)
{
    while (slice_starts_with(stream_input(stream), SLICE("\r\n")))
        stream_consume(stream, 2);
}

bool h1_finish(struct h1 *h1)
{
    if (h1->role == H1_SERVER && h1->in.framing != H1_NO_BODY) {
        struct slice piece;
        while (http_read_body(&h1->channel, &piece, 0) > 0) {
        }
        skip_empty_lines(h1->stream);
    }
    return h1->channel.read_ended && h1->channel.write_ended && !h1->closes;
}

enum stream_ending h1_ending(const struct h1 *h1)
{
    /* A plain close would pass for the end of such a body. */
    if (!h1->channel.write_ended && h1->out.framing == H1_UNTIL_CLOSE)
        return STREAM_RESET;
    bool client_is_done =
        h1->channel.read_ended && h1->in.head->closes && stream_input(h1->stream).size == 0;
    return client_is_done ? STREAM_FINISH : STREAM_LINGER;
}
