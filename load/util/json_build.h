/* Making JSON values, for code that is on no request's path: none of these fails. */
#pragma once

#include "base/clock.h"
#include "base/memory.h"
#include "load/util/printable.h"

#include <jansson.h>

/* Whatever is not valid UTF-8 is replaced. NULL gives null. */
static inline json_t *json_text(const char *string)
{
    if (!string)
        return json_null();
    TEXT(valid);
    text_add_utf8(&valid, slice_of(string));
    return json_string(must(valid.data));
}

/* These two take the value over. */
static inline void json_put(json_t *object, const char *key, json_t *value)
{
    json_auto_t *valid = json_text(key);
    if (json_object_set_new(object, json_string_value(valid), value) < 0)
        must(NULL);
}

static inline void json_append(json_t *array, json_t *value)
{
    if (json_array_append_new(array, value) < 0)
        must(NULL);
}

static inline json_t *json_count(uint64_t count)
{
    return json_integer((json_int_t)count);
}

static inline json_t *json_milliseconds(uint64_t duration_ns)
{
    return json_real((double)duration_ns / (double)MILLISECOND);
}

static inline json_t *json_seconds(uint64_t duration_ns)
{
    return duration_ns == NEVER ? json_null() : json_real((double)duration_ns / (double)SECOND);
}

/* A rate of 0 is none. */
static inline json_t *json_rate(double rate)
{
    return rate > 0 ? json_real(rate) : json_null();
}
