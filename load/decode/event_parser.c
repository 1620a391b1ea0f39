#include "load/decode/event_parser.h"

#include <errno.h>

#define BYTE_ORDER_MARK SLICE("\xef\xbb\xbf")

static struct slice without_prefix(struct slice text, struct slice prefix)
{
    return slice_after(text, slice_starts_with(text, prefix) ? prefix.size : 0);
}

/* Empties the text, whose bytes stay valid until something is added. */
static struct slice take(struct text *text)
{
    struct slice taken = text->size ? text_slice(text) : SLICE("");
    text->size = 0;
    return taken;
}

/* A line ends at CR, LF or both. It ends at once at a CR, as the LF may be long in coming. Returns
 * as event_parser_next does. */
static int take_line(struct event_parser *parser, struct slice *input, struct slice *line)
{
    if (parser->is_after_cr && input->size > 0) {
        *input = without_prefix(*input, SLICE("\n"));
        parser->is_after_cr = false;
    }
    if (input->size == 0)
        return 0;
    size_t size = 0;
    while (size < input->size && input->data[size] != '\n' && input->data[size] != '\r')
        size++;
    if (parser->data.size + parser->line.size + size > parser->size_limit)
        return -EFBIG;
    bool is_ended = size < input->size;
    parser->is_after_cr = is_ended && input->data[size] == '\r';
    *line = slice_first(*input, size);
    *input = slice_after(*input, size + is_ended);
    if (is_ended && parser->line.size == 0)
        return 1;
    text_add(&parser->line, *line);
    if (is_ended)
        *line = take(&parser->line);
    return parser->line.failed ? -ENOMEM : is_ended;
}

static bool dispatch(struct event_parser *parser, struct stream_event *event)
{
    struct slice type = take(&parser->type);
    *event = (struct stream_event){type.size ? type : SLICE("message"), take(&parser->data)};
    bool has_data = parser->has_data;
    parser->has_data = false;
    return has_data;
}

/* A comment is a field with no name. `id` and `retry` matter only to a client that reconnects. */
static void add_field(struct event_parser *parser, struct slice line)
{
    struct slice name = slice_split(&line, ':'), value = without_prefix(line, SLICE(" "));
    if (slice_equals(name, SLICE("data"))) {
        if (parser->has_data)
            text_add(&parser->data, SLICE("\n"));
        text_add(&parser->data, value);
        parser->has_data = true;
    } else if (slice_equals(name, SLICE("event"))) {
        parser->type.size = 0;
        text_add(&parser->type, value);
    }
}

/* Returns whether the line completes an event. */
static bool add_line(struct event_parser *parser, struct slice line, struct stream_event *event)
{
    if (!parser->has_begun)
        line = without_prefix(line, BYTE_ORDER_MARK);
    parser->has_begun = true;
    if (parser->format == STREAM_LINES) {
        *event = (struct stream_event){SLICE(""), line};
        return slice_trim(line).size > 0;
    }
    if (line.size == 0)
        return dispatch(parser, event);
    add_field(parser, line);
    return false;
}

int event_parser_next(struct event_parser *parser, struct slice *input, struct stream_event *event)
{
    struct slice line;
    int result;
    while ((result = take_line(parser, input, &line)) > 0)
        if (add_line(parser, line, event))
            return parser->data.failed || parser->type.failed ? -ENOMEM : 1;
    return result;
}

bool event_parser_end(struct event_parser *parser, struct stream_event *event)
{
    return parser->format == STREAM_LINES && add_line(parser, take(&parser->line), event);
}

void event_parser_release(struct event_parser *parser)
{
    text_release(&parser->line);
    text_release(&parser->type);
    text_release(&parser->data);
}
