/* Taking typed members out of a document that may be damaged. The first fault is kept, and a member
 * that is at fault reads as 0, "" or NULL, so that one check at the end is enough. */
#pragma once

#include "base/error.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* Small enough for sums not to overflow. As nanoseconds, it is two years. */
#define READER_MOST (UINT64_C(1) << 56)

struct json_reader {
    bool failed;
    struct problem fault;
};

/* Unless `holds`, the member of that name is at fault. Returns `holds`. */
bool reader_check(struct json_reader *reader, bool holds, const char *name);

/* A whole number below `limit`, and a number that is not negative. `name` is for the fault. */
uint64_t reader_below(struct json_reader *reader, const json_t *value, uint64_t limit,
                      const char *name);
double reader_amount(struct json_reader *reader, const json_t *value, const char *name);

json_t *read_member(struct json_reader *reader, const json_t *object, const char *key,
                    json_type type);
uint64_t read_count(struct json_reader *reader, const json_t *object, const char *key);
double read_amount(struct json_reader *reader, const json_t *object, const char *key);
double read_rate(struct json_reader *reader, const json_t *object, const char *key); /* null is 0 */
uint64_t read_milliseconds(struct json_reader *reader, const json_t *object, const char *key);
bool read_flag(struct json_reader *reader, const json_t *object, const char *key);

/* The string belongs to the document. */
const char *read_text(struct json_reader *reader, const json_t *object, const char *key);
