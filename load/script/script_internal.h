/* The inside of a script, for the files that compile and run it. */
#pragma once

#include "config/value/value.h"
#include "load/request/multipart.h"
#include "load/script/script.h"
#include "load/template/template.h"

struct field_template {
    struct http_field field; /* with no value */
    const struct template *value;
    bool may_be_empty; /* even if it is Host */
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
    struct optional_regex regex;
    const char *name; /* such as "json /id" */
};

/* Or a measure. */
struct capture {
    const char *name;
    struct probe probe;
    const struct regex *regex; /* or NULL, for all of the part */
    size_t index;              /* in the symbol table */
    const char *check;         /* such as "capture token", if it is required; or NULL */
    bool has_pick;             /* so * in a JSON Pointer stands for every item */
    enum capture_pick pick;
    uint64_t salt;
};

/* One name of `let`. */
struct binding {
    const struct template *template;
    size_t index; /* among the symbol table's captures */
};

struct script {
    struct http_request request;            /* all that is the same each time */
    const struct template *path, *body;     /* NULL if it is in `request` */
    ARRAY_OF(struct field_template) fields; /* empty if all of them are */
    const struct multipart *multipart;      /* or NULL */
    const struct url *target;
    struct slice base_path, base_query; /* the target's own */
    bool varies;
    bool is_daemon;

    const struct stream_config *stream; /* NULL unless the body is read as events */
    const struct predicate *until;
    ARRAY_OF(const struct status_range) statuses;
    ARRAY_OF(struct expectation) expectations;
    ARRAY_OF(struct capture) captures, measures;
    ARRAY_OF(struct binding) bindings;
    bool needs_body;
    bool reads_grpc_status;         /* and so judges it for itself */
    const struct symbol_use *needs; /* see struct template_scope */
};

/* Sets the names of `let`, in order. Returns as script_render does. */
MUST_CHECK int bindings_evaluate(const struct script *script, struct user_state *user,
                                 struct arena *arena, const char **detail);

/* Whether a URL, given as far as its path at least, is on the target. The host of `head` is another
 * name for that. */
bool script_reaches(const struct script *script, const struct http_head *head, struct slice url);

/* Fills in what varies in the script's request. Returns as script_render does. With no stanza, the
 * templates must be constant, and the path no URL. */
MUST_CHECK int script_fill(const struct script *script, struct user_state *user,
                           struct arena *arena, struct http_request *request, const char **detail);
