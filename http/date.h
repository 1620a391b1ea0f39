/* Dates in headers (RFC 9110 5.6.7). Times are in seconds since 1970. */
#pragma once

#include "base/slice.h"

enum { HTTP_DATE_SIZE = sizeof "Thu, 01 Jan 1970 00:00:00 GMT" - 1 };

/* Adds no NUL. A time outside the years 1970 to 9999 is written as the nearest one inside. */
void http_date_format(int64_t time_s, char into[static HTTP_DATE_SIZE]);

/* The present, for a Date header. It is formatted once a second. For fibers. */
void http_date(char into[static HTTP_DATE_SIZE]);

/* Reads the usual form and the two obsolete ones, RFC 850's and asctime's. */
MUST_CHECK bool http_date_parse(struct slice text, int64_t *time_s);

/* Reads a cookie's Expires, whose parts may come in any order (RFC 6265 5.1.1). */
MUST_CHECK bool http_cookie_date_parse(struct slice text, int64_t *time_s);
