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
    uint64_t inherited;             /* a bit for each row whose value comes from defaults */
    bool faulty; /* an error was found inside, which may be why something seems to be missing */
};

/* Whether the user wrote the key that is stored in `member`, here or in defaults. */
#define GIVEN(settings, member) section_given(&(settings)->section, &(settings)->member)

/* Whether they wrote it here. Only then is it a mistake if the key has no effect. */
#define WRITTEN(settings, member) section_written(&(settings)->section, &(settings)->member)

/* Where they wrote it; if they did not, where `settings` stands. */
#define POSITION_OF(settings, member) section_position(&(settings)->section, &(settings)->member)

bool section_given(const struct section *section, const void *member);
bool section_written(const struct section *section, const void *member);
struct position section_position(const struct section *section, const void *member);
