/* An input is two bytes that give a file's size, and a value for Range and for each condition. */
#include "http/conditional.h"
#include "http/range.h"
#include "tests/fuzz/target.h"

static void check_ranges(struct slice value, uint64_t file_size)
{
    struct http_ranges ranges;
    if (http_ranges_parse(value, file_size, &ranges) != 206)
        return;
    REQUIRE(ranges.count > 0 && ranges.count <= HTTP_RANGE_LIMIT);
    uint64_t allowance = file_size;
    for (size_t i = 0; i < ranges.count; i++) {
        struct http_range range = ranges.items[i];
        REQUIRE(range.size > 0 && range.size <= allowance);
        REQUIRE(range.offset <= file_size - range.size);
        allowance -= range.size;
    }
}

static unsigned status_with(const char *name, struct slice value)
{
    struct http_field field = http_field_of(slice_of(name), value);
    struct http_fields request = {&field, .count = 1};
    struct http_validators current = {SLICE("\"a\""), 784111777};
    REQUIRE(http_may_be_conditional(&request));
    return http_check_if_range(&request, &current) ? http_check_preconditions(&request, &current)
                                                   : 0;
}

void fuzz_file_request(struct slice input)
{
    uint64_t file_size = take_byte(&input);
    file_size <<= take_byte(&input) % 56;
    check_ranges(input, file_size);
    if (input.size == 0)
        return;
    REQUIRE(status_with("If-Match", input) == 412 || status_with("If-None-Match", input) == 304);
    REQUIRE(status_with("If-Modified-Since", input) == 200 ||
            status_with("If-Unmodified-Since", input) == 200);
    REQUIRE(status_with("If-Range", input) <= 200);
}
