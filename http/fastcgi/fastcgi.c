#include "http/fastcgi/fastcgi.h"

static int drain(struct http_channel *channel)
{
    return stream_drain(fastcgi_of(channel)->stream);
}

static void set_write_timeout(struct http_channel *channel, uint64_t timeout_ns)
{
    stream_set_write_timeout(fastcgi_of(channel)->stream, timeout_ns);
}

static const struct http_codec codec = {
    .read_head = fastcgi_read_head,
    .read_body = fastcgi_read_body,
    .write_head = fastcgi_write_head,
    .write_body = fastcgi_write_body,
    .write_end = fastcgi_write_end,
    .drain = drain,
    .set_write_timeout = set_write_timeout,
};

void fastcgi_init(struct fastcgi *fastcgi, struct stream *stream, struct arena *arena,
                  enum fastcgi_reuse reuse)
{
    *fastcgi = (struct fastcgi){
        .channel = {.codec = &codec, .arena = arena}, .stream = stream, .reuse = reuse};
}

bool fastcgi_finish(struct fastcgi *fastcgi)
{
    struct slice excess;
    return fastcgi->channel.read_ended && fastcgi_peek_output(fastcgi, &excess, 0) == 0 &&
           fastcgi->channel.write_ended && fastcgi->reuse == FASTCGI_KEEP_CONNECTION;
}
