/* Addresses and URLs, from text to typed parts. Nothing is resolved here. A refusal is -EINVAL,
 * with the reason in `problem`. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

enum host_kind {
    HOST_NAME,
    HOST_IPV4,
    HOST_IPV6,
    HOST_LOCALHOST, /* both loopback addresses */
    HOST_ANY,       /* every interface; `host` is empty */
    HOST_UNIX,      /* `host` is the path of a socket, as it was written; `port` is 0 */
};

#define UNIX_PREFIX "unix:"

enum { HOST_SIZE = 256 };

struct location {
    enum host_kind kind;
    uint16_t port;
    char host[HOST_SIZE]; /* in lower case; an IPv6 address is canonical, and has no brackets */
};

/* A name or an address, with no port. The brackets of an IPv6 address may be left out. */
MUST_CHECK int location_parse_host(struct slice text, struct location *location,
                                   struct problem *problem);

/* Where to listen: 127.0.0.1:80, [::1]:80, localhost:80, name:80, :80 (every interface), 80
 * (127.0.0.1) or unix:PATH. Port 0 leaves the choice to the kernel. */
MUST_CHECK int location_parse_listen(struct slice text, struct location *location,
                                     struct problem *problem);

/* Whether listening on one rules out listening on the other, as far as the text tells. */
bool location_overlaps(const struct location *a, const struct location *b);

struct location_text {
    char text[HOST_SIZE + sizeof "[]:65535"];
};

/* HOST:PORT or unix:PATH, as location_parse_listen reads it. */
struct location_text location_format(const struct location *location);

enum url_scheme { URL_HTTP, URL_HTTPS };

struct url {
    enum url_scheme scheme;
    struct location location; /* never HOST_ANY; port 0 only with HOST_UNIX */
    const char *authority;    /* for Host: without the port if that is the scheme's own */
    const char *target;       /* path and query, from "/", fit for a request line */
};

/* With no scheme it is http. A fragment is dropped; spaces and bytes beyond ASCII in the target
 * are percent-encoded. The strings are put in `arena`, so it can give -ENOMEM too. */
MUST_CHECK int url_parse(struct slice text, struct arena *arena, struct url *url,
                         struct problem *problem);

/* A server to proxy to: HOST:PORT, a URL with no path, PORT or :PORT on localhost, or unix:PATH,
 * whose authority is "localhost". */
MUST_CHECK int url_parse_server(struct slice text, struct arena *arena, struct url *url,
                                struct problem *problem);

bool location_equals(const struct location *a, const struct location *b);
