/* How the settings of two results differ. */
#pragma once

#include "base/text.h"

#include <jansson.h>

/* Adds each difference, as in "rate (100.0 against 200.0)", to the empty `into`. `ignored` names
 * members of the top level, and ends with NULL. */
void settings_write_differences(struct text *into, json_t *a, json_t *b,
                                const char *const *ignored);
