/* What the filters of access control share. */
#pragma once

#include "server/auth/filters.h"

/* The first member of each of those filters. */
struct auth_filter {
    struct filter filter;
    struct metric *checks;
};

struct auth_filter auth_filter_init(struct route_builder *builder, const char *method,
                                    struct filter hooks);

/* These three count the check, and give what on_request is to return. A `cause` may be NULL. */
int auth_allow(const struct auth_filter *filter);
int auth_deny(const struct auth_filter *filter, struct exchange *exchange, enum failure failure,
              const char *cause);

/* For a check that could not be made. A cancel or the request's deadline stays what it is. */
int auth_fail(const struct auth_filter *filter, struct exchange *exchange, int error,
              const char *cause);

/* What follows `scheme` in Authorization. Its data is NULL for another scheme, and also if the
 * header is repeated, as an upstream might then believe the one that was not checked. */
struct slice auth_credentials(const struct exchange *exchange, struct slice scheme);

/* Adds a WWW-Authenticate to the answer to a failure. Returns 0 or -ENOMEM. */
MUST_CHECK int auth_challenge(struct exchange *exchange, struct slice challenge);
