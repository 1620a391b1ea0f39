/* The encodings that tokens and key sets share. All memory comes from the arena. */
#pragma once

#include "base/arena.h"

#include <yyjson.h>

/* These return 0, -EINVAL or -ENOMEM. */
MUST_CHECK int jose_decode(struct slice base64url, struct arena *arena, struct slice *bytes);

/* Takes only an object. Its numbers are raw values, which keep their digits. `fault_at` may be
 * NULL, and gets the offset of a syntax error. */
MUST_CHECK int jose_parse(struct slice json, struct arena *arena, yyjson_val **object,
                          size_t *fault_at);

/* Of two members with one name it takes the last, as RFC 7519 asks. NULL if there is none, or
 * `object` is no object. */
yyjson_val *jose_member(yyjson_val *object, struct slice name);

/* The contents of a member that is a string. Otherwise its data is NULL. */
struct slice jose_string(yyjson_val *object, struct slice name);

/* Whether `value` is that string, or a list that has it. */
bool jose_has(yyjson_val *value, const char *string);

/* A string's contents, nothing for null or NULL, and else compact JSON. Returns 0 or -ENOMEM. */
MUST_CHECK int jose_text(yyjson_val *value, struct arena *arena, struct slice *text);
