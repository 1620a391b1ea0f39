#include "load/request/body.h"

#include "sched/buffer.h"
#include "sched/fiber.h"

#include <inttypes.h>

enum { PIECE_SIZE = 128 << 10 };

struct body *body_create(size_t room, struct arena *arena)
{
    return arena_array(arena, 1, sizeof(struct body) + room * sizeof(struct body_segment));
}

void body_add(struct body *body, struct slice text, const struct body_file *file)
{
    body->segments[body->count++] = (struct body_segment){text, file};
    body->size += text.size + (file ? file->size : 0);
}

static int write_file(const struct body_file *file, struct http_channel *channel,
                      const struct body_file **unreadable)
{
    if (body_file_is_held(file))
        return http_write_body(channel, text_slice(&file->contents));
    AT_EXIT(buffer_give) struct buffer *buffer = buffer_take(PIECE_SIZE);
    if (!buffer)
        return -ENOMEM;
    for (uint64_t offset = 0; offset < file->size;) {
        TRY(fiber_safepoint());
        int size = body_file_read(file, offset, buffer->data, MIN(file->size - offset, PIECE_SIZE));
        if (size == 0 || size == -EIO) {
            *unreadable = file;
            return -EIO;
        }
        TRY(size);
        TRY(http_write_body(channel, (struct slice){buffer->data, (size_t)size}));
        offset += (uint64_t)size;
    }
    return 0;
}

int body_write(const struct body *body, struct http_channel *channel,
               const struct body_file **unreadable)
{
    for (size_t i = 0; i < body->count; i++) {
        TRY(http_write_body(channel, body->segments[i].text));
        if (body->segments[i].file)
            TRY(write_file(body->segments[i].file, channel, unreadable));
    }
    return 0;
}

void body_describe(const struct body *body, struct text *into)
{
    for (size_t i = 0; i < body->count; i++) {
        const struct body_file *file = body->segments[i].file;
        text_add(into, body->segments[i].text);
        if (file)
            text_format(into, "[the %" PRIu64 " bytes of %s]", file->size, file->path);
    }
}
