/* A view of bytes that someone else owns. It need not end in a NUL. */
#pragma once

#include "base/macros.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct slice {
    const char *data;
    size_t size;
};

#define SLICE_INIT(literal)             \
    {                                   \
        "" literal, sizeof(literal) - 1 \
    }
#define SLICE(literal) ((struct slice)SLICE_INIT(literal))

/* The arguments for "%.*s". */
#define SLICE_FORMAT(slice) (int)(slice).size, (slice).size ? (slice).data : ""

static inline struct slice slice_of(const char *string)
{
    return (struct slice){string, strlen(string)};
}

/* Both stop at the slice's end. */
static inline struct slice slice_first(struct slice slice, size_t size)
{
    return (struct slice){slice.data, MIN(size, slice.size)};
}

static inline struct slice slice_after(struct slice slice, size_t size)
{
    size = MIN(size, slice.size);
    return size ? (struct slice){slice.data + size, slice.size - size} : slice;
}

static inline bool slice_equals(struct slice a, struct slice b)
{
    return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool slice_starts_with(struct slice slice, struct slice prefix)
{
    return slice_equals(slice_first(slice, prefix.size), prefix);
}

static inline char ascii_lower(char letter)
{
    return (char)(letter >= 'A' && letter <= 'Z' ? letter + ('a' - 'A') : letter);
}

/* The value of a hexadecimal digit, or -1. */
int ascii_hex_value(char digit);

/* Writes two upper-case hexadecimal digits, and returns their end. */
static inline char *ascii_put_hex(char *into, unsigned char byte)
{
    into[0] = "0123456789ABCDEF"[byte >> 4];
    into[1] = "0123456789ABCDEF"[byte & 15];
    return into + 2;
}

/* `into` needs room for all of `text`. A % that starts no escape stays as it is. */
struct slice slice_percent_decode(struct slice text, char *into);

bool slice_equals_ignoring_case(struct slice a, struct slice b);

/* Copies the bytes and returns the end of the copy. */
static inline char *slice_put(char *into, struct slice slice)
{
    if (slice.size)
        memcpy(into, slice.data, slice.size);
    return into + slice.size;
}

/* The same for a body's bytes. Above 2 KiB glibc copies with `rep movsb`, which runs at half speed
 * on AMD's Zen 3 and 4 unless both ends are aligned alike. Behind a frame's header they are not. */
char *slice_put_large(char *into, struct slice slice);

/* Without spaces and tabs at either end. */
struct slice slice_trim(struct slice slice);

/* Without its last byte, if it is that one. */
static inline struct slice slice_chop(struct slice slice, char last)
{
    slice.size -= slice.size > 0 && slice.data[slice.size - 1] == last;
    return slice;
}

/* Returns what stands before the first `separator`, and leaves in `rest` what follows it. With no
 * separator, returns all of it. */
struct slice slice_split(struct slice *rest, char separator);

/* Decimal digits and nothing else; false on overflow. */
MUST_CHECK bool slice_to_number(struct slice digits, uint64_t *number);

enum { DECIMAL_SIZE = 20 };

/* Writes `number` at the end of `storage`, and returns that part. */
struct slice slice_from_number(char storage[static DECIMAL_SIZE], uint64_t number);
