/* Results from their files. */
#pragma once

#include "load/result/result.h"

/* The caller destroys the result, which owns its strings and keeps the file's whole `document`.
 * NULL, with the path and the cause in `problem`, if the file cannot be read, is damaged, is no
 * result or is in a newer format. "-" is standard input. */
struct result *result_read(const char *path, struct problem *problem);

/* Whether the file is a result of any format, sound or not. */
bool is_result_file(const char *path);

/* The two halves of result_read, for a result inside another document. The result takes a
 * reference of its own to `document`, and `name` is for the problem. */
json_t *result_document_load(const char *path, struct problem *problem);
struct result *result_from_json(json_t *document, const char *name, struct problem *problem);
