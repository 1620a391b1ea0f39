/* Functions report failure as a negative code: an errno value, or one of those below. */
#pragma once

#include "base/macros.h"

#include <errno.h>
#include <stdbool.h>

/* Three errno values have a fixed meaning for every call that can park:
 *   ECANCELED  the scope was cancelled
 *   ETIMEDOUT  the scope's deadline has passed
 *   ETIME      this one wait ran past the limit that its caller gave */
enum {
    ERROR_CLOSED = 1000, /* the peer closed before the first byte of a message */
    ERROR_TRUNCATED,     /* the peer closed inside a message */
    ERROR_MALFORMED,
    ERROR_HEAD_TOO_LARGE,
    ERROR_HTTP_VERSION,
    ERROR_TRANSFER_CODING,
    ERROR_NO_H2, /* the server does not speak it */
    ERROR_STREAM_RESET,
    ERROR_REFUSED,    /* the server says that it has not processed the request */
    ERROR_GOING_AWAY, /* the same, because it is closing the connection */
    ERROR_TLS,
    ERROR_TLS_CERTIFICATE,
    ERROR_TLS_PROTOCOL, /* the server takes none of those offered by ALPN */
    ERROR_DNS,
    ERROR_NO_PORTS, /* every local port has a connection to that server, or has just had one */
};

/* Plain words for a negative code. The string is static. */
const char *error_text(int error);

/* Whether this process or its machine has run out of something, which is no fault of a peer. */
bool error_is_shortage(int error);

/* -errno of the calling thread. Code on a fiber never names errno: see PER_THREAD_ACCESSOR. */
int last_error(void);

/* Why something could not be set up, as a sentence for the user. */
struct problem {
    char text[512];
};

/* Fills in `problem` and returns `error`. */
PRINTF_LIKE(3) int problem_set(struct problem *problem, int error, const char *format, ...);
