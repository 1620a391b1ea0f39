/* Conditional requests (RFC 9110 13), for GET and HEAD of something that exists. */
#pragma once

#include "http/fields.h"

struct http_validators {
    struct slice etag; /* a strong one, with its quotes */
    int64_t modified_s;
};

/* A quick test: false if the request has neither a condition nor a Range. */
bool http_may_be_conditional(const struct http_fields *request);

/* Returns 200 if the request is to be answered as usual, and else 304 or 412. */
unsigned http_check_preconditions(const struct http_fields *request,
                                  const struct http_validators *current);

/* Whether If-Range, if there is one, lets the request's Range apply. */
bool http_check_if_range(const struct http_fields *request, const struct http_validators *current);
