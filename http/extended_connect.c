#include "http/extended_connect.h"

#include "http/upgrade.h"
#include "http/websocket.h"

static struct extended_connect *connect_of(struct http_channel *channel)
{
    return CONTAINER_OF(channel, struct extended_connect, channel);
}

static struct http_channel *stream_of(struct http_channel *channel)
{
    return connect_of(channel)->stream;
}

/* Shows the state in which a call has left the stream, and returns that call's result. */
static int mirror(struct http_channel *channel, int result)
{
    const struct http_channel *stream = stream_of(channel);
    channel->cause = stream->cause;
    channel->bytes_written = stream->bytes_written;
    channel->write_ended = stream->write_ended;
    return result;
}

static int add_key(struct extended_connect *connect, struct http_fields *fields)
{
    struct arena *arena = connect->channel.arena;
    char *storage = arena_allocate(arena, WEBSOCKET_KEY_SIZE);
    if (!storage)
        return -ENOMEM;
    connect->key = websocket_make_key(storage);
    http_fields_remove_named(fields, WEBSOCKET_KEY);
    return http_fields_add(fields, arena, WEBSOCKET_KEY, connect->key);
}

static int read_head(struct http_channel *channel, struct http_head *head, uint64_t until_ns)
{
    TRY(mirror(channel, http_read_head(stream_of(channel), head, until_ns)));
    if (!upgrade_is_protocol(head->protocols)) {
        channel->cause = "The :protocol is not the name of one protocol";
        return -ERROR_MALFORMED;
    }
    head->method = SLICE("GET");
    head->has_body = head->has_length = head->expects_trailers = false;
    head->length = 0;
    /* Any other protocol takes a route that allows it. */
    head->upgrades = http_is_websocket(head);
    return head->upgrades ? add_key(connect_of(channel), &head->fields) : 0;
}

static ssize_t read_body(struct http_channel *channel, struct slice *piece, uint64_t until_ns)
{
    struct http_channel *stream = stream_of(channel);
    ssize_t size = http_read_body(stream, piece, until_ns);
    channel->cause = stream->cause;
    channel->read_ended = stream->read_ended;
    return size;
}

static int write_head(struct http_channel *channel, const struct http_head *head)
{
    struct http_channel *stream = stream_of(channel);
    if (head->status != 101)
        return mirror(channel, http_write_head(stream, head));

    struct http_head success = {.status = 200, .has_body = true};
    TRY(http_fields_copy(&success.fields, &head->fields, channel->arena));
    http_fields_remove_named(&success.fields, WEBSOCKET_ACCEPT);
    channel->read_ended = stream->read_ended;
    return mirror(channel, http_write_head(stream, &success));
}

static int write_body(struct http_channel *channel, struct slice piece)
{
    return mirror(channel, http_write_body(stream_of(channel), piece));
}

static int write_end(struct http_channel *channel, const struct http_fields *trailers)
{
    return mirror(channel, http_write_end(stream_of(channel), trailers));
}

static int drain(struct http_channel *channel)
{
    return mirror(channel, http_drain(stream_of(channel)));
}

static void set_write_timeout(struct http_channel *channel, uint64_t timeout_ns)
{
    http_set_write_timeout(stream_of(channel), timeout_ns);
}

static const struct http_codec codec = {
    .read_head = read_head,
    .read_body = read_body,
    .write_head = write_head,
    .write_body = write_body,
    .write_end = write_end,
    .drain = drain,
    .set_write_timeout = set_write_timeout,
};

void extended_connect_init(struct extended_connect *connect, struct http_channel *stream)
{
    *connect = (struct extended_connect){
        .channel = {.codec = &codec, .arena = stream->arena, .read_ended = true},
        .stream = stream,
    };
}

struct extended_connect *extended_connect_of(struct http_channel *channel)
{
    return channel->codec == &codec ? connect_of(channel) : NULL;
}

int extended_connect_check(const struct extended_connect *connect, const struct http_head *response)
{
    if (response->status >= 200 && response->status < 300)
        return -ENOTSUP;
    if (response->status != 101 || connect->key.size == 0)
        return 0;
    char storage[WEBSOCKET_ACCEPT_STORAGE];
    struct slice expected = websocket_accept_value(storage, connect->key.data);
    if (!expected.data)
        return -ENOMEM;
    return slice_equals(http_fields_find(&response->fields, WEBSOCKET_ACCEPT), expected)
               ? 0
               : -ERROR_MALFORMED;
}
