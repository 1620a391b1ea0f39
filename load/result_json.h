/* A result in format 1, which docs/results.md describes. */
#pragma once

#include "load/plan.h"
#include "load/result.h"

#include "base/text.h"

/* The caller owns the document. */
json_t *result_to_json(const struct result *result);
void result_document_write(struct text *into, const json_t *document);

void result_write_json(struct text *into, const struct result *result, const struct plan *plan,
                       const struct load_options *options);
