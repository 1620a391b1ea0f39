/* The directives of Cache-Control (RFC 9111 5.2, RFC 5861), in a request or a response. */
#pragma once

#include "http/fields.h"

#define CACHE_CONTROL SLICE("Cache-Control")

enum cache_directive {
    /* These have a number of seconds. */
    DIRECTIVE_MAX_AGE,
    DIRECTIVE_S_MAXAGE,
    DIRECTIVE_MAX_STALE,
    DIRECTIVE_MIN_FRESH,
    DIRECTIVE_STALE_WHILE_REVALIDATE,
    DIRECTIVE_STALE_IF_ERROR,
    DIRECTIVES_WITH_SECONDS,

    DIRECTIVE_NO_CACHE = DIRECTIVES_WITH_SECONDS,
    DIRECTIVE_NO_STORE,
    DIRECTIVE_PRIVATE,
    DIRECTIVE_PUBLIC,
    DIRECTIVE_MUST_REVALIDATE,
    DIRECTIVE_PROXY_REVALIDATE,
    DIRECTIVE_MUST_UNDERSTAND,
    DIRECTIVE_ONLY_IF_CACHED,
    DIRECTIVE_COUNT,
};

/* Any greater number of seconds counts as this (RFC 9111 1.2.2). */
#define DELTA_SECONDS_LIMIT (UINT32_C(1) << 31)

struct cache_directives {
    unsigned present; /* a bit for each */
    uint32_t seconds[DIRECTIVES_WITH_SECONDS];
};

/* Of a repeated directive the first counts, and a bad number is 0. A no-cache or a private that
 * names headers counts as one that names none. */
struct cache_directives cache_directives_parse(const struct http_fields *fields);

static inline bool directives_have(const struct cache_directives *directives,
                                   enum cache_directive directive)
{
    return directives->present & 1U << directive;
}

/* Digits and nothing else. */
MUST_CHECK bool delta_seconds_parse(struct slice text, uint32_t *seconds);

/* Takes the first member off a comma-separated list, and trims it. A comma in quotes is text. */
struct slice http_list_take(struct slice *list);
