/* The parameters of a URL's query, as in `a=1&b=two+words`. */
#pragma once

#include "base/slice.h"

/* The next value of the parameter `name`, still encoded. Its data is NULL when there are no more.
 * `*rest` starts as the query without its "?", and is moved past the value. Names in the query are
 * decoded before they are compared. A parameter with no "=" has an empty value. */
struct slice http_query_next(struct slice *rest, struct slice name);

/* Decodes %XX, and + as a space. A % that starts no escape stays as it is. `into` needs room for
 * all of `text`. The result may hold any byte. */
struct slice http_query_decode(struct slice text, char *into);
