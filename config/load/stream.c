#include "config/load/stream.h"

#include "config/load/op.h"
#include "config/value/units.h"

static void check_stream(struct decoder *decoder, void *settings)
{
    const struct stream_config *stream = settings;
    if (stream->format == STREAM_LINES && stream->event)
        diagnostics_error(decoder->diagnostics, POSITION_OF(stream, event),
                          "event has no effect on lines, which have no type");
    if (stream->until && !*stream->until)
        diagnostics_error(decoder->diagnostics, POSITION_OF(stream, until),
                          "until cannot be empty");
}

#define STREAM(name, type, ...) VALUE_KEY(name, type, struct stream_config, __VA_ARGS__)

static const struct key stream_keys[] = {
    STREAM("format", VALUE_CHOICE("sse", "lines"), format,
           "Server-sent events, or an event on each line", .fallback = "sse"),
    STREAM("event", &value_text, event, "Only events of this type are timed and counted"),
    STREAM("json", &value_pointer, json,
           "Only events with a value here that is not empty are timed and counted"),
    STREAM("until", &value_text, until,
           "The data or type of the event that ends the stream; without that event the op fails"),
    STREAM("limit", VALUE_COUNT(1, 1000000000), limit, "The op ends after this many events"),
    STREAM("duration", &value_timeout, duration_ns, "The op ends this long after its request"),
    {0},
};

const struct schema stream_schema = {sizeof(struct stream_config), stream_keys, .shorthand = true,
                                     .check = check_stream};
