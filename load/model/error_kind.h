/* Why an attempt failed, other than by its status. Results count by class; several causes may share
 * one. */
#pragma once

#include <stdbool.h>

enum cause {
    CAUSE_NONE,
    CAUSE_CONNECT_TIMEOUT,
    CAUSE_TIMEOUT,
    CAUSE_DEADLINE,
    CAUSE_REFUSED,
    CAUSE_RESET,
    CAUSE_TRUNCATED,
    CAUSE_STREAM_RESET,
    CAUSE_TURNED_AWAY,
    CAUSE_UNREACHABLE,
    CAUSE_CERTIFICATE,
    CAUSE_TLS,
    CAUSE_DNS,
    CAUSE_PROTOCOL,
    CAUSE_NO_H2,
    CAUSE_GRPC,
    CAUSE_VERIFY,
    CAUSE_DECODING,
    CAUSE_POLL_TIMEOUT,
    CAUSE_TEMPLATE,
    CAUSE_DESCRIPTORS,
    CAUSE_PORTS,
    CAUSE_MEMORY,
    CAUSE_OTHER,
    CAUSE_COUNT,
};

struct cause_info {
    const char *name; /* its own, as results spell it */
    const char *class_name;
    const char *meaning;
    const char *hint; /* what to try, or NULL */
};

const struct cause_info *cause_info(enum cause cause);

/* A name that is not known gives CAUSE_OTHER. */
enum cause cause_named(const char *name);

/* For a negative code. Every kind of timeout gives CAUSE_TIMEOUT. */
enum cause cause_of(int error);

/* Whether the generator ran out of something, and the server is not to blame. */
static inline bool cause_is_shortage(enum cause cause)
{
    return cause == CAUSE_DESCRIPTORS || cause == CAUSE_PORTS || cause == CAUSE_MEMORY;
}
