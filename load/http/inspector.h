/* What the files that look into a response share. Nothing here parks. */
#pragma once

#include "load/http/script_internal.h"
#include "load/util/json_lookup.h"

#define INSPECTION_LACKS_MEMORY "there is no memory to look into the response"
#define REGEX_TAKES_TOO_LONG "a regex takes too much work on the response"

struct inspector {
    const struct http_response *response;
    struct user_state *user;
    struct slice body; /* decoded */
    struct arena *scratch;
    yyjson_doc *json; /* parsed at first use */
    yyjson_read_err json_error;
};

/* The top of the body, or NULL if that is not JSON. */
yyjson_val *inspector_json(struct inspector *inspector);

struct probe_value {
    struct slice text; /* its data is NULL if the part is not there */
    yyjson_val *json;
};

struct probe_value probe_find(struct inspector *inspector, const struct probe *probe);

/* Such as "the header ETag", and "the header ETag is missing". */
void probe_add_subject(struct text *into, const struct probe *probe);
void probe_add_absence(struct text *into, const struct inspector *inspector,
                       const struct probe *probe);

/* Sets each of the op's captures, to its value or to why it is missing. */
struct inspection captures_take(const struct script *script, struct inspector *inspector);

/* Fails if one that is `required` is missing. */
struct inspection captures_require(const struct script *script, struct user_state *user);

void captures_forget(const struct script *script, struct user_state *user);

/* Leaves out a measure that is not there, or is no number. */
struct inspection measures_take(const struct script *script, struct inspector *inspector);
