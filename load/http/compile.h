/* Turns ops as they were written into ops that can run. For set-up only. */
#pragma once

#include "config/load/op.h"
#include "load/model/workload.h"

enum { BODY_LIMIT_MIB = 1024 };

struct op_param {
    const char *name, *text;
};

struct op_table {
    const char *name;
    const struct data_table *table; /* NULL if it could not be read, which has been told */
};

/* The arrays need last only for the call; what they point to must outlive the workload. */
struct op_sources {
    ARRAY_OF(const struct op_config) ops;
    ARRAY_OF(const struct op_param) params;
    ARRAY_OF(const struct op_table) tables;
    const struct url *target;
    /* For each op that has none of that name. Their values are templates too. */
    ARRAY_OF(const struct header_config) headers;
    /* Those of -H, which replace all others of their names. Framing has passed framing_check. */
    ARRAY_OF(const struct http_field) flag_headers;
    ARRAY_OF(const struct slice) secrets; /* values that must not be shown, whatever their names */
    bool keeps_alive;
};

/* Fills in the workload's ops, in the same order, and its symbol table. All of it is in `arena`,
 * and fit to run if no mistake was added. It copes with configs that have mistakes of their own. */
void ops_compile(const struct op_sources *sources, struct workload *workload, struct arena *arena,
                 struct diagnostics *diagnostics);

/* Whether it sends `op->request` every time. */
bool op_is_constant(const struct op *op);
