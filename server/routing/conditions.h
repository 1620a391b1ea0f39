/* Tests a request against those conditions of a route that the index does not cover. */
#pragma once

#include "config/route/match.h"
#include "http/message.h"

struct route_query {
    const struct http_head *request;
    size_t listener_index;
    bool secure;
    struct arena *arena;
    const struct ip *client; /* NULL if it is unknown */
};

enum match_key {
    MATCH_NONE,
    MATCH_HOST,
    MATCH_PATH,
    MATCH_PREFIX,
    MATCH_REGEX,
    MATCH_METHOD,
    MATCH_HEADER,
    MATCH_QUERY,
    MATCH_COOKIE,
    MATCH_CLIENT,
    MATCH_SCHEME,
    MATCH_LISTENER,
};

/* A condition that does not hold. */
struct mismatch {
    enum match_key key;
    const struct named_condition *named; /* for a header, a parameter or a cookie */
};

/* One request, as it is tested against route after route. The rest starts as zeroes. */
struct trial {
    const struct route_query *query;
    struct slice path;        /* in normal form */
    struct mismatch mismatch; /* the latest */
    char *scratch;            /* for decoded values, in the query's arena */
    size_t scratch_size;
};

/* HOLDS_MAYBE: it depends on which of a parameter's or a cookie's values the upstream goes by. */
enum { HOLDS_NOT, HOLDS, HOLDS_MAYBE };

/* Gives one of those, -E2BIG if a regex takes too much work, or -ENOMEM. */
MUST_CHECK int conditions_test(struct trial *trial, const struct match_config *match);
