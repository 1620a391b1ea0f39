/* Looks into JSON that a server sent. Nothing here parks. */
#pragma once

#include "base/arena.h"

#include <jansson.h>

/* NULL if it is not JSON, or is nested too deep for a fiber's stack. Release with json_decref. */
json_t *json_lookup_parse(struct slice text);

/* By a valid JSON Pointer (RFC 6901). NULL if there is no such value, or no `root`. */
const json_t *json_lookup(const json_t *root, struct slice pointer, struct arena *arena);

/* A string's contents, or else compact JSON, in the value or `arena`. Its data is NULL when memory
 * is out. */
struct slice json_lookup_text(const json_t *value, struct arena *arena);

/* Whether it is a number, and `text` is a way to write it. */
bool json_lookup_is_number(const json_t *value, struct slice text);
