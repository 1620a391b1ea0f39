/* Request variables as they are written: ${client.ip}, ${header.X-User}, ${match.1}; and texts that
 * hold them. server/variable/variable.h gives them their values. */
#pragma once

#include "config/value/value.h"
#include "config/yaml/section.h"

enum variable_kind {
    VARIABLE_CLIENT_IP,
    VARIABLE_REQUEST_METHOD,
    VARIABLE_REQUEST_SCHEME,
    VARIABLE_REQUEST_HOST,
    VARIABLE_REQUEST_AUTHORITY,
    VARIABLE_REQUEST_PATH,
    VARIABLE_REQUEST_QUERY,
    VARIABLE_REQUEST_TARGET,
    VARIABLE_REQUEST_PROTOCOL,
    VARIABLE_REQUEST_ID,
    VARIABLE_TRACE_ID,
    VARIABLE_HEADER,
    VARIABLE_COOKIE,
    VARIABLE_QUERY,
    VARIABLE_MATCH,
    VARIABLE_AUTH_USER,
    VARIABLE_JWT,
    VARIABLE_TLS_VERSION,
    VARIABLE_TLS_CIPHER,
    VARIABLE_TLS_SERVER_NAME,
    VARIABLE_TLS_CLIENT_SUBJECT,
    /* The rest are only for the access log, which gives them their values. */
    VARIABLE_REQUEST_SIZE,
    VARIABLE_RESPONSE_STATUS,
    VARIABLE_RESPONSE_SIZE,
    VARIABLE_RESPONSE_ERROR,
    VARIABLE_RESPONSE_CAUSE,
    VARIABLE_RESPONSE_CACHE_STATUS,
    VARIABLE_LISTENER_NAME,
    VARIABLE_ROUTE_NAME,
    VARIABLE_UPSTREAM_NAME,
    VARIABLE_UPSTREAM_SERVER,
    VARIABLE_UPSTREAM_ATTEMPTS,
    VARIABLE_UPSTREAM_FAILED_ATTEMPTS,
    VARIABLE_TIME_ISO,
    VARIABLE_TIME_CLF,
    VARIABLE_TIME_UNIX_MS,
    VARIABLE_TIME_DURATION_MS,
    VARIABLE_TIME_QUEUE_MS,
    VARIABLE_TIME_CONNECT_MS,
    VARIABLE_TIME_TLS_MS,
    VARIABLE_TIME_UPSTREAM_MS,
    VARIABLE_KIND_COUNT,
    VARIABLE_FIRST_FOR_LOG = VARIABLE_REQUEST_SIZE,
};

struct variable {
    enum variable_kind kind;
    const char *name; /* of the header, cookie, parameter or group; NULL for the other kinds */
};

/* The variable by which a header serves as a key. All the spellings of a Host are one key. */
struct variable variable_for_key_header(const char *name);

struct template_part {
    struct slice text; /* that comes before the variable */
    struct variable variable;
};

struct text_template {
    ARRAY_OF(struct template_part) parts;
    struct slice tail; /* what follows the last variable; all of a text that has none */
};

/* For the parser of a value type that `takes_variables`. `text` is all or part of the source's.
 * Returns 0, or -EINVAL with the reason in the source's problem. */
MUST_CHECK int text_template_parse(const struct value_source *source, struct slice text,
                                   struct text_template *template);

/* The same, and it takes the access log's variables too. */
MUST_CHECK int text_template_parse_for_log(const struct value_source *source, struct slice text,
                                           struct text_template *template);

/* Adds an error for each ${match.NAME} that is no group of `regex`, which may be NULL. */
void text_template_check_groups(const struct text_template *template, const struct regex *regex,
                                struct position position, struct diagnostics *diagnostics);

extern const struct value_type value_text_template; /* struct text_template */
