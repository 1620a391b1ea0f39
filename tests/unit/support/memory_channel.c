#include "tests/unit/support/memory_channel.h"

static struct memory_channel *memory_of(struct http_channel *channel)
{
    return CONTAINER_OF(channel, struct memory_channel, channel);
}

static ssize_t read_body(struct http_channel *channel, struct slice *piece, uint64_t until_ns)
{
    (void)until_ns;
    *piece = memory_of(channel)->body;
    channel->read_ended = true;
    return (ssize_t)piece->size;
}

static void add_fields(struct text *written, const struct http_fields *fields)
{
    for (uint32_t i = 0; fields && i < fields->count; i++)
        if (fields->items[i].known != HTTP_DATE)
            text_format(written, "%.*s: %.*s\n", SLICE_FORMAT(fields->items[i].name),
                        SLICE_FORMAT(fields->items[i].value));
}

static int write_head(struct http_channel *channel, const struct http_head *head)
{
    struct memory_channel *memory = memory_of(channel);
    text_format(&memory->written, "%u\n", head->status);
    add_fields(&memory->written, &head->fields);
    text_add(&memory->written, SLICE("\n"));
    if (head->status >= 200)
        channel->write_ended = memory->answers_head || !head->has_body;
    return 0;
}

static int write_body(struct http_channel *channel, struct slice piece)
{
    text_add(&memory_of(channel)->written, piece);
    text_add(&memory_of(channel)->written, SLICE("|"));
    return 0;
}

static int write_end(struct http_channel *channel, const struct http_fields *trailers)
{
    text_add(&memory_of(channel)->written, SLICE("."));
    add_fields(&memory_of(channel)->written, trailers);
    channel->write_ended = true;
    return 0;
}

static int drain(struct http_channel *channel)
{
    (void)channel;
    return 0;
}

static void set_write_timeout(struct http_channel *channel, uint64_t timeout_ns)
{
    (void)channel, (void)timeout_ns;
}

void memory_channel_init(struct memory_channel *memory, const struct http_head *request,
                         struct slice body, struct arena *arena)
{
    static const struct http_codec codec = {.read_body = read_body,
                                            .write_head = write_head,
                                            .write_body = write_body,
                                            .write_end = write_end,
                                            .drain = drain,
                                            .set_write_timeout = set_write_timeout};
    *memory = (struct memory_channel){
        .channel = {.codec = &codec, .arena = arena, .read_ended = !request->has_body},
        .body = body,
        .answers_head = slice_equals(request->method, SLICE("HEAD"))};
}
