/* Results get shared, so credentials are kept out of them. A value is taken for one by its name, or
 * by how it begins. All that is added to `into` is ASCII. */
#pragma once

#include "base/text.h"
#include "config/location.h"
#include "http/fields.h"

void redact_url(struct text *into, const struct url *url);

/* Adds "Name: value". */
void redact_field(struct text *into, const struct http_field *field);
