/* The bodies that an op can describe as data: `form`, `json` and `multipart`. */
#pragma once

#include "config/yaml/schema.h"

/* One name of a form, which is sent once for each of its values. Those are templates. */
struct form_field_config {
    struct section section;
    const char *name;
    ARRAY_OF(const char *) values;
};

struct json_body_config {
    struct section section;
    const struct node *root; /* NULL unless given. It points into the document. */
};

/* Exactly one of `value` and `file` is set. */
struct part_config {
    struct section section;
    const char *name;
    const char *value, *filename; /* templates */
    const char *file, *type;
};

/* The first and the last are for KEY_NAMED. */
extern const struct schema form_field_schema, json_body_schema, part_schema;
