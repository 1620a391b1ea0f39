/* Looks into users' JSON: what a server sent, or a data file holds. Numbers keep the text that they
 * were written in. Nothing here parks, or recurses as deep as the JSON does. */
#pragma once

#include "base/arena.h"

#include <yyjson.h>

/* NULL, with the reason in `error`, if it is not JSON. Release it with yyjson_doc_free. */
yyjson_doc *json_lookup_parse(struct slice text, yyjson_read_flag flags, yyjson_read_err *error);

/* By a valid JSON Pointer (RFC 6901). Of two members with one name it takes the last, as JavaScript
 * does. NULL if there is no such value, or no `root`. */
yyjson_val *json_lookup(yyjson_val *root, struct slice pointer);

enum { JSON_MOST_WILDCARDS = 8 };

/* How many of a pointer's tokens are a lone star. */
size_t json_pointer_wildcards(struct slice pointer);

/* Visits values in order, until `visit` returns false. A token that is a lone star stands for every
 * item of an array or member of an object. A pointer that has none and leads to an array stands for
 * that array's items. It recurses once for each wildcard. */
typedef bool json_visitor(void *context, yyjson_val *value);
void json_lookup_each(yyjson_val *root, struct slice pointer, json_visitor *visit, void *context);

/* A string's contents, or else compact JSON, in the document or `arena`. Its data is NULL when
 * memory is out. */
struct slice json_lookup_text(yyjson_val *value, struct arena *arena);

/* Whether it is a number, and `text` is a way to write it. */
bool json_lookup_is_number(yyjson_val *value, struct slice text);
