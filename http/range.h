/* The Range header (RFC 9110 14). */
#pragma once

#include "base/slice.h"

enum { HTTP_RANGE_LIMIT = 16 };

struct http_range {
    uint64_t offset, size;
};

struct http_ranges {
    struct http_range items[HTTP_RANGE_LIMIT];
    size_t count;
};

/* Finds the parts of a body of `body_size` bytes that `value` asks for, in the order asked. None is
 * empty, and together they are no larger than the body. Returns the status of the answer: 206; 416
 * if the body has none of the parts; or 200 if the header is to be ignored, because it is
 * malformed, has another unit or asks for too much. */
unsigned http_ranges_parse(struct slice value, uint64_t body_size, struct http_ranges *ranges);
