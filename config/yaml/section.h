/* What a struct of settings remembers about its source, so that a later stage can point at it:
 *
 *     diagnostics_error(diagnostics, POSITION_OF(listener, address), "cannot listen: %s", why); */
#pragma once

#include "config/value/diagnostics.h"

/* The first member, named `section`, of every struct that a schema describes. */
struct section {
    const struct schema *schema;
    struct position position;
    struct position *key_positions; /* by the schema's rows; NULL if the user wrote no key */
    uint64_t digest;                /* of what the user wrote, whatever the order of its keys */
    bool faulty; /* an error was found inside, which may be why something seems to be missing */
};

/* Whether the user wrote the key that is stored in `member`. */
#define GIVEN(settings, member) section_given(&(settings)->section, &(settings)->member)

/* Where they wrote it; if they did not, where `settings` stands. */
#define POSITION_OF(settings, member) section_position(&(settings)->section, &(settings)->member)

bool section_given(const struct section *section, const void *member);
struct position section_position(const struct section *section, const void *member);
