/* A configuration that is spread over several files, joined into one tree. */
#pragma once

#include "config/yaml/schema.h"

/* Parses the main file's text, and reads the files that it includes. Returns a root in `tree` that
 * has the listeners, upstreams and routes of them all, no `x-` keys, and `defaults` first; or NULL
 * if some file gives no tree. The paths of the files go into the decoder's arena. */
const struct node *include_parse(const char *path, struct slice yaml, struct arena *tree,
                                 struct decoder *decoder);
