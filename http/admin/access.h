/* Who may use the routes of an admin port that are not open to all. Nothing here parks. */
#pragma once

#include "config/value/url.h"
#include "http/message.h"

struct admin_access {
    struct slice token; /* empty if none is configured */
    bool is_local;      /* only this machine can reach the port */
};

/* The token is not copied. */
struct admin_access admin_access_for(const struct location *address, struct slice token);

/* What a 401 says in WWW-Authenticate. */
#define ADMIN_CHALLENGE "Bearer realm=\"weft\""

struct admin_refusal {
    unsigned status;    /* 401 or 403; 0 if the request may go on */
    const char *reason; /* a static sentence */
};

/* With a token, the request must bear it. With none, it must come from this machine, and neither
 * through a proxy nor from some other site's page in a browser. */
struct admin_refusal admin_access_check(const struct admin_access *access,
                                        const struct http_head *request);
