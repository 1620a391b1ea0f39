/* What the files that look into a response share. Nothing here parks. */
#pragma once

#include "base/random.h"
#include "load/script/script_internal.h"
#include "load/util/json_lookup.h"

#define INSPECTION_LACKS_MEMORY "there is no memory to look into the response"
#define REGEX_TAKES_TOO_LONG "a regex takes too much work on the response"

enum { SCRATCH_SIZE = 1 << 10 };

struct inspector {
    const struct http_response *response; /* NULL for a message that has no headers */
    struct user_state *user;
    struct slice body; /* decoded */
    struct arena *scratch;
    yyjson_doc *json; /* parsed at first use */
    yyjson_read_err json_error;
    struct event_inspector *events; /* what was found in a stream, in place of a body; or NULL */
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

/* Why a value does not meet an expectation. Zeroes if it does. */
struct mismatch {
    const char *relation; /* such as "to contain " */
    struct slice expected;
    const char *failure; /* if it could not be told */
};

struct mismatch expectation_compare(const struct expectation *expectation, struct probe_value found,
                                    struct inspector *inspector);

/* What the events so far have made of one expectation. */
struct event_check {
    bool is_met, was_found;
    struct text last; /* the last value that was found, and did not meet it */
};

/* Is offered the matches in order, and keeps no list of them unless all are wanted. */
struct picker {
    enum capture_pick pick;
    struct random random;
    uint64_t count;
    struct probe_value chosen; /* one from JSON has no text yet */
    struct text kept;          /* all, as a JSON array not yet closed; or the one of an event */
    bool kept_is_json;
};

struct picker picker_begin(const struct capture *capture, const struct user_state *user);

/* Offers the matches in one event, and copies what it picks. Returns what went wrong, or NULL. */
const char *picker_add_event(struct picker *picker, const struct capture *capture,
                             struct inspector *inspector);

/* Sets each of the op's captures, to its value or to why it is missing. */
struct inspection captures_take(const struct script *script, struct inspector *inspector);

/* Fails if one that is `required` is missing. */
struct inspection captures_require(const struct script *script, struct user_state *user);

void captures_forget(const struct script *script, struct user_state *user);

/* Leaves out a measure that is not there, or is no number. */
struct inspection measures_take(const struct script *script, struct inspector *inspector);
