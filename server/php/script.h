/* Tells PHP which script to run, and where the client sees it. Nothing here parks. These return 0
 * or -ENOMEM, and what they give is in the exchange's arena. */
#pragma once

#include "server/request/exchange.h"

/* The paths are decoded. */
struct php_script {
    struct slice root;      /* as php-fpm sees it */
    struct slice path;      /* from the root */
    struct slice path_info; /* what follows it in the URL; may be empty */
};

/* The prefix that the route has matched: decoded, and with no slash at the end. Both are empty if
 * it has none, or replaces the whole path. */
struct php_prefix {
    struct slice in_url, in_root;
};

MUST_CHECK int php_prefix_find(struct exchange *exchange, struct php_prefix *prefix);

/* Gives `exchange->request` its `cgi_variables`. */
MUST_CHECK int php_script_describe(const struct php_script *script, struct exchange *exchange);
