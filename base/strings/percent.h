/* Percent-encoding (RFC 3986 2.1). Each set names the bytes that become %XX. */
#pragma once

#include "base/arena.h"
#include "base/text.h"

enum percent_set {
    /* For plain text that goes into a URL. These encode the % too. */
    PERCENT_COMPONENT, /* a path segment, or a name or value in a query: all but A-Za-z0-9-._~ */
    PERCENT_PATH,      /* a whole path: as above, but / : @ and !$&'()*+,= stay */

    /* For text that is a URL already. These leave its escapes alone. */
    PERCENT_URL, /* controls, space, non-ASCII, "<>` and \, which browsers take for a slash */
    PERCENT_NORMAL_PATH, /* as PERCENT_PATH; for a path in the normal form of url_path.h */
    PERCENT_TARGET,    /* only what a request line cannot hold: controls, space, non-ASCII and # */
    PERCENT_NON_ASCII, /* only bytes above 127 */

    /* For other formats that borrow the encoding. */
    PERCENT_CONTROLS,     /* only what a header cannot hold: controls but the tab */
    PERCENT_GRPC_MESSAGE, /* controls, non-ASCII and % */
    PERCENT_LIST_ITEM,    /* the same, and the space and the comma */
};

/* Replaces `*value` by an encoded copy in `arena`, unless nothing in it needs encoding. Returns 0
 * or -ENOMEM. */
MUST_CHECK int percent_encode(struct slice *value, enum percent_set set, struct arena *arena);

void text_add_percent_encoded(struct text *text, struct slice bytes, enum percent_set set);
