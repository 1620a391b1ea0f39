/* Resolves a URL reference, such as the value of Location, as RFC 3986 5.2 says. */
#pragma once

#include "base/arena.h"

struct url_reference {
    struct slice scheme, authority; /* the data of each is NULL where that of the base applies */
    struct slice target;            /* the path and query: from "/", and fit for a request line */
};

/* `base` is the path and query of the URL that the reference came from. A fragment is dropped. The
 * result points into `text` and `arena`. Returns 0 or -ENOMEM. */
MUST_CHECK int url_reference_resolve(struct slice text, struct slice base, struct arena *arena,
                                     struct url_reference *resolved);
