/* The date in a cookie's Expires, read as RFC 6265 5.1.1 says: in any order, and always as UTC. */
#pragma once

#include "base/slice.h"

/* Sets the seconds since 1970, or returns false and leaves them alone. */
bool cookie_date_parse(struct slice text, double *time_s);
