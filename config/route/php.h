/* The settings of a route that runs a PHP application. */
#pragma once

#include "config/route/variable.h"

struct decoder;
struct route_config;

struct php_parameter {
    struct section section;
    const char *name;
    struct text_template value;
};

/* For fnmatch. One that starts with a slash counts from the root, and any other from any folder.
 * None ends in a slash, so the root itself is empty. */
typedef ARRAY_OF(const char *) php_patterns;

struct php_config {
    struct section section;
    const char *upstream;
    const char *root;
    const char *remote_root;      /* NULL for the same */
    ARRAY_OF(const char *) index; /* never empty unless the user says so */
    const char *front_controller; /* a path from the root; NULL for none */
    php_patterns scripts, uploads, hide;
    ARRAY_OF(struct php_parameter) params;
};

extern const struct schema php_schema;

static inline bool php_is_script_name(struct slice name)
{
    struct slice extension = SLICE(".php");
    return name.size > extension.size &&
           slice_equals(slice_after(name, name.size - extension.size), extension);
}

/* The rules that span the route's keys. */
void php_check_route(struct decoder *decoder, struct route_config *route);
