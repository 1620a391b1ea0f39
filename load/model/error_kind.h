/* Why an attempt failed, other than by its status. Results count by class; several causes may share
 * one. */
#pragma once

#include <stdbool.h>

enum error_kind {
    ERROR_KIND_NONE,
    ERROR_KIND_CONNECT_TIMEOUT,
    ERROR_KIND_TIMEOUT,
    ERROR_KIND_DEADLINE,
    ERROR_KIND_REFUSED,
    ERROR_KIND_RESET,
    ERROR_KIND_TRUNCATED,
    ERROR_KIND_STREAM_RESET,
    ERROR_KIND_TURNED_AWAY,
    ERROR_KIND_UNREACHABLE,
    ERROR_KIND_CERTIFICATE,
    ERROR_KIND_TLS,
    ERROR_KIND_DNS,
    ERROR_KIND_PROTOCOL,
    ERROR_KIND_NO_H2,
    ERROR_KIND_GRPC,
    ERROR_KIND_GRPC_PROTOCOL,
    ERROR_KIND_UPGRADE,
    ERROR_KIND_SOCKET_CLOSED,
    ERROR_KIND_WEBSOCKET_PROTOCOL,
    ERROR_KIND_TOO_LARGE,
    ERROR_KIND_VERIFY,
    ERROR_KIND_DECODING,
    ERROR_KIND_POLL_TIMEOUT,
    ERROR_KIND_TEMPLATE,
    ERROR_KIND_REDIRECT,
    ERROR_KIND_BODY_FILE,
    ERROR_KIND_DESCRIPTORS,
    ERROR_KIND_PORTS,
    ERROR_KIND_MEMORY,
    ERROR_KIND_OTHER,
    ERROR_KIND_COUNT,
};

struct error_kind_info {
    const char *name; /* its own, as results spell it */
    const char *class_name;
    const char *meaning;
    const char *hint; /* what to try, or NULL */
};

const struct error_kind_info *error_kind_info(enum error_kind cause);

/* A name that is not known gives ERROR_KIND_OTHER. */
enum error_kind error_kind_named(const char *name);

/* For a negative code. Every kind of timeout gives ERROR_KIND_TIMEOUT. */
enum error_kind error_kind_of(int error);

/* Whether the generator ran out of something, and the server is not at fault. */
static inline bool error_kind_is_shortage(enum error_kind cause)
{
    return cause == ERROR_KIND_DESCRIPTORS || cause == ERROR_KIND_PORTS ||
           cause == ERROR_KIND_MEMORY;
}
