/* Splits a stream of bytes into events: server-sent events as the HTML standard defines them, or
 * lines. The events are the same however the bytes are divided. It holds no more than the event at
 * hand, and nothing here parks. */
#pragma once

#include "base/text.h"
#include "config/load/stream.h"

struct stream_event {
    struct slice type; /* "message" unless the event names another; empty for a line */
    struct slice data;
};

/* Start with the first two members, and zeroes. */
struct event_parser {
    enum stream_format format;
    size_t size_limit; /* of an event's data and the line at hand together */
    struct text line;  /* the start of one that the last input did not end */
    struct text type, data;
    bool has_data, has_begun, is_after_cr;
};

/* Takes bytes from `*input` up to the end of the next event, which lasts until the next call and as
 * long as the input. Returns 1; 0 once the input is used up; -EFBIG past the limit; or -ENOMEM. */
MUST_CHECK int event_parser_next(struct event_parser *parser, struct slice *input,
                                 struct stream_event *event);

/* At the end of the stream: whether there is a last line, which nothing has ended. A server-sent
 * event that is unfinished is dropped. */
MUST_CHECK bool event_parser_end(struct event_parser *parser, struct stream_event *event);

void event_parser_release(struct event_parser *parser);
