/* The inside of a script, for the files that compile and run it. */
#pragma once

#include "config/pattern.h"
#include "load/script.h"
#include "load/template.h"

struct field_template {
    struct http_field field; /* with no value */
    const struct template *value;
};

/* A part of a response. */
struct probe {
    enum probe_kind { PROBE_BODY, PROBE_HEADER, PROBE_JSON } kind;
    struct slice name; /* of a header, or a JSON Pointer */
};

/* The part must be there, and meet each test that is not NULL. */
struct expectation {
    struct probe probe;
    const struct template *equals, *contains;
    const struct pattern *regex;
    const char *complaint;
};

struct capture {
    struct probe probe;
    const struct pattern *regex; /* or NULL, for all of the part */
    size_t index;                /* in the vocabulary */
};

struct script {
    struct request request;                 /* all that is the same each time */
    const struct template *path, *body;     /* NULL if it is in `request` */
    ARRAY_OF(struct field_template) fields; /* empty if all of them are */
    struct slice base_path, base_query;     /* the target's own */
    bool varies;
    bool is_daemon;

    const struct predicate *only_if, *repeat_while, *until;
    ARRAY_OF(const struct status_range) statuses;
    ARRAY_OF(struct expectation) expectations;
    ARRAY_OF(struct capture) captures;
    bool needs_body;
    const bool *needs; /* by the vocabulary's captures: it cannot be sent without that one */
};

/* Fills in what varies in the script's request. Returns as script_render does. With no stanza, the
 * templates must be constant. */
MUST_CHECK int script_fill(const struct script *script, const struct stanza *stanza,
                           struct arena *arena, struct request *request, const char **detail);
