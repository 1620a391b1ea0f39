/* A request body that is not in one piece of memory: text and files in turn. It can be sent any
 * number of times, also at once, and a file is never copied into it. */
#pragma once

#include "http/channel.h"
#include "load/request/body_file.h"

struct body_segment {
    struct slice text;
    const struct body_file *file; /* follows the text; or NULL */
};

struct body {
    uint64_t size;
    size_t count;
    struct body_segment segments[];
};

/* An empty one with room for that many segments, or NULL when memory is out. */
MUST_CHECK struct body *body_create(size_t room, struct arena *arena);
void body_add(struct body *body, struct slice text, const struct body_file *file);

/* Parks. If the fault is a file's and not the channel's, `*unreadable` is set to that file. */
MUST_CHECK int body_write(const struct body *body, struct http_channel *channel,
                          const struct body_file **unreadable);

/* For people: each file is shown as its path and size. */
void body_describe(const struct body *body, struct text *into);
