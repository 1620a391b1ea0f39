/* An input is a byte for the format and the coding, a byte for the size of a read, and a body. The
 * events must be the same as when the body comes in one read. */
#include "base/hash/fnv.h"
#include "load/decode/content_coding.h"
#include "load/decode/event_parser.h"
#include "tests/fuzz/target.h"

enum { EVENT_LIMIT = 1 << 10 };

struct reading {
    struct event_parser parser;
    uint64_t hash; /* of the events */
};

static void note(struct reading *reading, const struct stream_event *event)
{
    REQUIRE(event->data.size <= EVENT_LIMIT && !memchr(event->data.data, '\r', event->data.size));
    reading->hash = fnv_add(fnv_add(reading->hash, event->type), SLICE("\r"));
    reading->hash = fnv_add(fnv_add(reading->hash, event->data), SLICE("\r"));
}

static int parse(void *context, struct slice piece)
{
    struct reading *reading = context;
    struct stream_event event;
    int result;
    while ((result = event_parser_next(&reading->parser, &piece, &event)) > 0)
        note(reading, &event);
    return result;
}

/* Returns the hash of the events, or 0 if the body is refused. */
static uint64_t read_body(unsigned choice, struct slice body, size_t read_size)
{
    static const char *const codings[] = {"identity", "gzip", "deflate", "br", "zstd", "gzip, br"};
    ARENA(arena, 1024);
    struct http_fields fields = {0};
    struct problem problem;
    REQUIRE(http_fields_add(&fields, &arena, SLICE("Content-Encoding"),
                            slice_of(codings[choice / 2 % COUNT_OF(codings)])) == 0);
    struct reading reading = {{choice % 2 ? STREAM_LINES : STREAM_SSE, .size_limit = EVENT_LIMIT},
                              FNV_START};
    AT_EXIT(content_decoder_release)
    struct content_decoder decoder = {parse, &reading, .limit_mib = 1};
    int result = content_decoder_open(&decoder, &fields, &problem);
    for (; result == 0 && body.size > 0; body = slice_after(body, read_size))
        result = content_decoder_add(&decoder, slice_first(body, read_size), &problem);
    result = result ?: content_decoder_end(&decoder, &problem);
    struct stream_event event;
    if (result == 0 && event_parser_end(&reading.parser, &event))
        note(&reading, &event);
    event_parser_release(&reading.parser);
    return result == 0 ? reading.hash : 0;
}

void fuzz_events(struct slice input)
{
    unsigned choice = take_byte(&input), read_size = take_byte(&input) + 1;
    uint64_t whole = read_body(choice, input, input.size);
    uint64_t divided = read_body(choice, input, read_size);
    /* The libraries notice some damage only in input that they are given at once. */
    REQUIRE(whole == divided || (choice > 1 && (whole == 0 || divided == 0)));
}
