/* A result as JSON, which docs/load/results.md describes. */
#pragma once

#include "base/text.h"
#include "load/result/result.h"

enum { RESULT_FORMAT = 1 };

/* The caller owns the document. */
json_t *result_to_json(const struct result *result);

/* Replaces the outcomes of a document's thresholds with the result's. */
void result_put_thresholds(json_t *document, const struct result *result);

void result_document_write(struct text *into, const json_t *document);
