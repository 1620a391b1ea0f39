#include "load/util/json_reader.h"

#include "base/clock.h"

#include <math.h>

#define MOST_AMOUNT 1e30

bool reader_check(struct json_reader *reader, bool holds, const char *name)
{
    if (!holds && !reader->failed) {
        reader->failed = true;
        problem_set(&reader->fault, 0, "\"%.64s\" is missing or wrong", name);
    }
    return holds;
}

uint64_t reader_below(struct json_reader *reader, const json_t *value, uint64_t limit,
                      const char *name)
{
    uint64_t number = (uint64_t)json_integer_value(value);
    return reader_check(reader, json_is_integer(value) && number < limit, name) ? number : 0;
}

double reader_amount(struct json_reader *reader, const json_t *value, const char *name)
{
    double number = json_number_value(value);
    bool is_sound = json_is_number(value) && number >= 0 && number < MOST_AMOUNT;
    return reader_check(reader, is_sound, name) ? number : 0;
}

json_t *read_member(struct json_reader *reader, const json_t *object, const char *key,
                    json_type type)
{
    json_t *member = json_object_get(object, key);
    return reader_check(reader, member && json_typeof(member) == type, key) ? member : NULL;
}

uint64_t read_count(struct json_reader *reader, const json_t *object, const char *key)
{
    return reader_below(reader, json_object_get(object, key), READER_MOST, key);
}

double read_amount(struct json_reader *reader, const json_t *object, const char *key)
{
    return reader_amount(reader, json_object_get(object, key), key);
}

double read_rate(struct json_reader *reader, const json_t *object, const char *key)
{
    return json_is_null(json_object_get(object, key)) ? 0 : read_amount(reader, object, key);
}

uint64_t read_milliseconds(struct json_reader *reader, const json_t *object, const char *key)
{
    double duration_ns = round(read_amount(reader, object, key) * (double)MILLISECOND);
    return reader_check(reader, duration_ns < (double)READER_MOST, key) ? (uint64_t)duration_ns : 0;
}

bool read_flag(struct json_reader *reader, const json_t *object, const char *key)
{
    const json_t *member = json_object_get(object, key);
    return reader_check(reader, json_is_boolean(member), key) && json_is_true(member);
}

const char *read_text(struct json_reader *reader, const json_t *object, const char *key)
{
    const json_t *member = read_member(reader, object, key, JSON_STRING);
    return member ? json_string_value(member) : "";
}
