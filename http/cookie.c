#include "http/cookie.h"

#include "http/date.h"

#include <math.h>

struct slice http_cookie_find(const struct http_fields *fields, struct slice name)
{
    for (uint32_t i = 0; i < fields->count; i++) {
        if (fields->items[i].known != HTTP_COOKIE)
            continue;
        for (struct slice rest = fields->items[i].value; rest.size > 0;) {
            struct slice cookie = slice_split(&rest, ';');
            if (slice_equals(slice_trim(slice_split(&cookie, '=')), name))
                return cookie.size ? slice_trim(cookie) : SLICE("");
        }
    }
    return (struct slice){0};
}

/* Leaves `*expires_s` alone if the text is malformed. */
static bool read_max_age(struct slice text, double now_s, double *expires_s)
{
    bool is_negative = slice_starts_with(text, SLICE("-"));
    double age_s = 0;
    for (size_t i = is_negative; i < text.size; i++) {
        if (text.data[i] < '0' || text.data[i] > '9')
            return false;
        age_s = age_s * 10 + (text.data[i] - '0');
    }
    if (text.size == is_negative)
        return false;
    *expires_s = is_negative ? now_s : now_s + age_s;
    return true;
}

static void read_attributes(struct http_set_cookie *cookie, struct slice rest, double now_s)
{
    bool has_max_age = false;
    while (rest.size) {
        struct slice value = slice_split(&rest, ';'), name = slice_trim(slice_split(&value, '='));
        value = slice_trim(value);
        int64_t date_s;
        if (slice_equals_ignoring_case(name, SLICE("Path")))
            cookie->path = slice_starts_with(value, SLICE("/")) ? value : SLICE("");
        else if (slice_equals_ignoring_case(name, SLICE("Domain")) && value.size)
            cookie->domain = slice_after(value, *value.data == '.');
        else if (slice_equals_ignoring_case(name, SLICE("Secure")))
            cookie->is_secure = true;
        else if (slice_equals_ignoring_case(name, SLICE("Max-Age")))
            has_max_age |= read_max_age(value, now_s, &cookie->expires_s);
        else if (slice_equals_ignoring_case(name, SLICE("Expires")) && !has_max_age &&
                 http_cookie_date_parse(value, &date_s))
            cookie->expires_s = (double)date_s;
    }
}

bool http_set_cookie_parse(struct slice text, double now_s, struct http_set_cookie *cookie)
{
    struct slice pair = slice_split(&text, ';');
    struct slice value = pair, name = slice_split(&value, '=');
    *cookie = (struct http_set_cookie){
        .name = slice_trim(name), .value = slice_trim(value), .expires_s = INFINITY};
    read_attributes(cookie, text, now_s);
    return name.size < pair.size && cookie->name.size > 0;
}
