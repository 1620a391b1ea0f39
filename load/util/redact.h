/* Results get shared, so credentials are kept out of them. A value is taken for one by its name, or
 * by how it begins. */
#pragma once

#include "base/text.h"
#include "config/value/url.h"
#include "http/fields.h"

#define REDACTED SLICE("REDACTED")

bool redact_is_secret(struct slice name, struct slice value);

/* This and the next add only ASCII. */
void redact_url(struct text *into, const struct url *url);

/* Adds "Name: value". */
void redact_field(struct text *into, const struct http_field *field);

/* Adds any text that may hold names with values: JSON, XML, a form or a URL. */
void redact_text(struct text *into, const char *text);

/* The same, but it never takes the whole text for a credential. */
void redact_named(struct text *into, const char *text);

/* Adds a valid workload as YAML, without its comments and with ${NAME} as it was written. `exposed`
 * gains the texts that stand where a credential would, so a param that they name is one too. */
void redact_workload(struct text *into, struct slice yaml, struct text *exposed);
void redact_param(struct text *into, const char *name, const char *value,
                  const struct text *exposed);
