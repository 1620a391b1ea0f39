/* A result as one page that works offline. */
#pragma once

#include "base/text.h"

#include <jansson.h>

/* `document` is a result or a sweep, in its JSON form. */
void html_write(struct text *into, const json_t *document);
