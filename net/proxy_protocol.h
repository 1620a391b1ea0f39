/* The PROXY protocol: a header before all else on a connection, in which a proxy tells for whom it
 * has connected. Version 1 is a line of text, and version 2 is binary. */
#pragma once

#include "base/ip.h"
#include "net/stream.h"

struct proxy_header {
    enum {
        PROXY_RELAYED,
        PROXY_UNKNOWN, /* for a client that has no TCP address, or none that the proxy tells */
        PROXY_LOCAL,   /* the proxy's own connection, as for a health check */
    } kind;
    struct ip_port source, destination; /* only if it is relayed */
};

/* Returns the size of the header that `input` starts with, 0 if more is needed to tell, or
 * -ERROR_MALFORMED. The size takes in extensions (TLVs), which need not have arrived. */
MUST_CHECK ssize_t proxy_header_parse(struct slice input, struct proxy_header *header);

/* Consumes a header of either version; may park. Besides the stream's errors, it returns
 * -ERROR_MALFORMED, -ERROR_TRUNCATED, or -ERROR_CLOSED if not a byte came. */
MUST_CHECK int proxy_header_read(struct stream *stream, uint64_t until_ns,
                                 struct proxy_header *header);

enum { PROXY_HEADER_SIZE = 107 }; /* the longest line of version 1 */

/* An end that is IP_NONE is unspecified; if that is the source, the client is unknown. */
struct slice proxy_header_format(unsigned version, struct ip_port source,
                                 struct ip_port destination,
                                 char storage[static PROXY_HEADER_SIZE]);
