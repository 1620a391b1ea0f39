/* What an op looks for in an answer: `verify`, captures and measures, as they were written. */
#pragma once

#include "config/value/status_range.h"
#include "config/yaml/schema.h"

/* Both are NULL unless it is given. */
struct optional_regex {
    const struct regex *pattern;
    const char *text;
};

/* Exactly one of the three sources is set. */
struct capture_config {
    struct section section;
    const char *name;
    const char *json, *header;
    struct optional_regex regex;
    bool is_required;
    enum capture_pick { PICK_FIRST, PICK_LAST, PICK_RANDOM, PICK_ALL } pick; /* if it is GIVEN */
};

/* All that is set must hold. The texts are templates. */
struct expectation_config {
    struct section section;
    const char *name; /* of a header, or a JSON Pointer; NULL for the body */
    const char *equals, *contains;
    struct optional_regex regex;
};

struct verify_config {
    struct section section;
    ARRAY_OF(struct status_range) statuses;
    ARRAY_OF(struct expectation_config) headers, body, json;
};

extern const struct value_type value_optional_regex; /* struct optional_regex */
extern const struct schema verify_schema;

/* For KEY_NAMED. */
extern const struct schema capture_schema, measure_schema, expected_json_schema;

/* The `check` of a schema whose settings start with a struct expectation_config. */
void expectation_check(struct decoder *decoder, void *settings);
