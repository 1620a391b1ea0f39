/* Looks into users' JSON: what a server sent, or a data file holds. Numbers keep the text that they
 * were written in. Nothing here parks or recurses. */
#pragma once

#include "base/arena.h"

#include <yyjson.h>

/* NULL, with the reason in `error`, if it is not JSON. Release it with yyjson_doc_free. */
yyjson_doc *json_lookup_parse(struct slice text, yyjson_read_flag flags, yyjson_read_err *error);

/* By a valid JSON Pointer (RFC 6901). Of two members with one name it takes the last, as JavaScript
 * does. NULL if there is no such value, or no `root`. */
yyjson_val *json_lookup(yyjson_val *root, struct slice pointer);

/* A string's contents, or else compact JSON, in the document or `arena`. Its data is NULL when
 * memory is out. */
struct slice json_lookup_text(yyjson_val *value, struct arena *arena);

/* Whether it is a number, and `text` is a way to write it. */
bool json_lookup_is_number(yyjson_val *value, struct slice text);
