#include "http/deadline.h"

#include "base/clock.h"
#include "base/error.h"
#include "http/message.h"

#define TIMEOUT_NAMES \
    (HTTP_BIT(HTTP_TIMEOUT_MS) | HTTP_BIT(HTTP_ENVOY_TIMEOUT_MS) | HTTP_BIT(HTTP_GRPC_TIMEOUT))

/* gRPC allows eight digits. */
enum { GRPC_DIGITS = 8, GRPC_MAXIMUM = 99999999 };

static const struct {
    char letter;
    uint64_t size_ns;
} grpc_units[] = {{'n', 1},      {'u', MICROSECOND}, {'m', MILLISECOND},
                  {'S', SECOND}, {'M', 60 * SECOND}, {'H', 3600 * SECOND}};

static uint64_t scaled(struct slice digits, uint64_t unit_ns)
{
    uint64_t count, timeout_ns;
    if (!slice_to_number(digits, &count) || __builtin_mul_overflow(count, unit_ns, &timeout_ns) ||
        timeout_ns > INT64_MAX)
        return NEVER;
    return timeout_ns;
}

static uint64_t parse_grpc(struct slice value)
{
    if (value.size < 2 || value.size > GRPC_DIGITS + 1)
        return NEVER;
    for (size_t i = 0; i < COUNT_OF(grpc_units); i++)
        if (value.data[value.size - 1] == grpc_units[i].letter)
            return scaled(slice_first(value, value.size - 1), grpc_units[i].size_ns);
    return NEVER;
}

static uint64_t parse(const struct http_field *field)
{
    if (field->known == HTTP_GRPC_TIMEOUT)
        return parse_grpc(field->value);
    uint64_t timeout_ns = scaled(field->value, MILLISECOND);
    return timeout_ns == 0 && field->known == HTTP_ENVOY_TIMEOUT_MS ? NEVER : timeout_ns;
}

uint64_t http_timeout_of(const struct http_fields *fields)
{
    uint64_t least_ns = NEVER;
    for (uint32_t i = 0; (fields->present & TIMEOUT_NAMES) && i < fields->count; i++) {
        if (HTTP_BIT(fields->items[i].known) & TIMEOUT_NAMES) {
            uint64_t timeout_ns = parse(&fields->items[i]);
            least_ns = MIN(least_ns, timeout_ns);
        }
    }
    return least_ns;
}

void http_timeout_remove(struct http_fields *fields)
{
    http_fields_remove(fields, TIMEOUT_NAMES);
}

static int set_number(struct http_fields *fields, struct arena *arena, enum http_name name,
                      uint64_t number, struct slice unit)
{
    char digits[DECIMAL_SIZE];
    struct slice value = ARENA_JOIN(arena, slice_from_number(digits, number), unit);
    return value.data ? http_fields_set(fields, arena, name, value) : -ENOMEM;
}

int http_timeout_set_except(struct http_fields *fields, struct arena *arena, uint64_t left_ns,
                            uint64_t except)
{
    if (left_ns < MILLISECOND)
        return -ETIMEDOUT;
    uint64_t names = (fields->present | HTTP_BIT(HTTP_TIMEOUT_MS) |
                      (http_is_grpc(fields) ? HTTP_BIT(HTTP_GRPC_TIMEOUT) : 0)) &
                     ~except;
    if (names & HTTP_BIT(HTTP_TIMEOUT_MS))
        TRY(set_number(fields, arena, HTTP_TIMEOUT_MS, left_ns / MILLISECOND, SLICE("")));
    if (names & HTTP_BIT(HTTP_ENVOY_TIMEOUT_MS))
        TRY(set_number(fields, arena, HTTP_ENVOY_TIMEOUT_MS, left_ns / MILLISECOND, SLICE("")));
    if (!(names & HTTP_BIT(HTTP_GRPC_TIMEOUT)))
        return 0;

    size_t unit = 2;
    while (left_ns / grpc_units[unit].size_ns > GRPC_MAXIMUM)
        unit++;
    return set_number(fields, arena, HTTP_GRPC_TIMEOUT, left_ns / grpc_units[unit].size_ns,
                      (struct slice){&grpc_units[unit].letter, 1});
}

int http_timeout_set(struct http_fields *fields, struct arena *arena, uint64_t left_ns)
{
    return http_timeout_set_except(fields, arena, left_ns, 0);
}
