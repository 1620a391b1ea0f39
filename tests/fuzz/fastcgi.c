/* An input is a byte that says in what steps the rest arrives, and what a FastCGI server sends. The
 * steps must make no difference. */
#include "http/fastcgi/fastcgi.h"
#include "base/strings/token.h"
#include "tests/fuzz/target.h"
#include "tests/fuzz/wire.h"

static void describe_head(const struct http_head *head, struct text *reading)
{
    REQUIRE(head->status >= 200 && head->status <= 999 && is_printable(head->reason, "\t"));
    REQUIRE(!(head->fields.present & HTTP_CODEC_NAMES));
    text_format(reading, "%u %.*s\n", head->status, SLICE_FORMAT(head->reason));
    for (uint32_t i = 0; i < head->fields.count; i++) {
        const struct http_field *field = &head->fields.items[i];
        REQUIRE(is_token(field->name) && is_field_value(field->value));
        text_format(reading, "%.*s: %.*s\n", SLICE_FORMAT(field->name), SLICE_FORMAT(field->value));
    }
}

static int read_response(struct http_channel *channel, struct text *reading)
{
    struct http_head head;
    int result;
    while ((result = http_read_head(channel, &head, NEVER)) == -ETIME) {
    }
    TRY(result);
    describe_head(&head, reading);
    uint64_t total = 0;
    while (!channel->read_ended) {
        struct slice piece;
        ssize_t size = http_read_body(channel, &piece, NEVER);
        if (size == -ETIME || size == 0)
            continue;
        TRY(size);
        text_add(reading, piece);
        total += piece.size;
    }
    REQUIRE(head.has_body ? !head.has_length || total == head.length : total == 0);
    return 0;
}

static int read_in_steps(struct slice input, size_t step, struct text *reading)
{
    WIRE(server, .unread = input, .step = step, .hesitates = step % 2);
    AT_EXIT(arena_release) struct arena arena = {0};
    struct fastcgi fastcgi;
    fastcgi_init(&fastcgi, wire_stream(&server), &arena, FASTCGI_KEEP_CONNECTION);
    struct http_head request = {
        .method = SLICE("GET"), .target = SLICE("/"), .authority = SLICE("a")};
    REQUIRE(http_write_head(&fastcgi.channel, &request) == 0);
    int result = read_response(&fastcgi.channel, reading);
    REQUIRE(!fastcgi_finish(&fastcgi) || (result == 0 && fastcgi.in.has_ended));
    REQUIRE(fastcgi.errors.size <= FASTCGI_STDERR_LIMIT);
    return result;
}

void fuzz_fastcgi_response(struct slice input)
{
    size_t step = take_byte(&input) + 1;
    TEXT(at_once);
    TEXT(in_steps);
    REQUIRE(read_in_steps(input, 0, &at_once) == read_in_steps(input, step, &in_steps));
    REQUIRE(slice_equals(text_slice(&at_once), text_slice(&in_steps)));
}
