/* The well-known types of google.protobuf. They are built in, so a descriptor set need not hold
 * them, and cannot give them another shape than their JSON forms rely on. */
#pragma once

#include "load/protobuf/types.h"

struct well_known_type {
    const char *name;
    enum type_form form;
    struct protobuf_field fields[VALUE_LIST + 1]; /* up to one with no name; types are only named */
};

/* Ends with one that has no name. */
extern const struct well_known_type well_known_types[];
