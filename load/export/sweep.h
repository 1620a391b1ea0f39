/* The results of one command: several runs that differ in one value, or else a lone run. */
#pragma once

#include "base/text.h"
#include "load/result/result.h"

enum { SWEEP_FORMAT = 1, MOST_SWEEP_VALUES = 100 };

struct sweep_run {
    const char *value; /* as it may be shown; NULL for a lone run */
    struct result *result;
};

struct sweep {
    const char *name; /* of what differs; NULL for a lone run */
    struct sweep_run runs[MOST_SWEEP_VALUES];
    size_t count;
    bool broke_off; /* a further run could not be carried out, and has no result */
};

/* Adds "rate=100", or nothing for a lone run. */
void sweep_add_label(struct text *into, const struct sweep *sweep, const struct sweep_run *run);

/* For a sweep with a name, whose results have their `document`. The caller owns what it returns. */
json_t *sweep_to_json(const struct sweep *sweep);

bool is_sweep_document(const json_t *document);

/* The sweep's texts point into the document. Release the sweep either way. */
MUST_CHECK int sweep_from_json(struct sweep *sweep, json_t *document, const char *path,
                               struct problem *problem);

/* Destroys the results. */
void sweep_release(struct sweep *sweep);
