/* The Cookie and Set-Cookie headers (RFC 6265). The results point into the header's text. */
#pragma once

#include "http/fields.h"

/* The value of a request's first cookie with that name. Its data is NULL if there is none. */
struct slice http_cookie_find(const struct http_fields *fields, struct slice name);

struct http_set_cookie {
    struct slice name, value;
    struct slice path;   /* empty if it names none that starts with a slash */
    struct slice domain; /* without a dot in front; empty if it names none */
    bool is_secure;
    double expires_s; /* since 1970, by Max-Age or else Expires; INFINITY with neither */
};

/* Returns false if the header sets no cookie. Malformed attributes are ignored. */
MUST_CHECK bool http_set_cookie_parse(struct slice text, double now_s,
                                      struct http_set_cookie *cookie);
