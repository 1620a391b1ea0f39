/* Turns ops as they were written into ops that can run: what all ops have, and then what their
 * drivers add. For set-up only. */
#pragma once

#include "load/compile/compile.h"

/* Fills in the workload's ops, in the same order, and its symbol table. All of it is in `arena`,
 * and fit to run if no error was added. It copes with configs that have errors of their own. */
void ops_compile(const struct op_sources *sources, struct workload *workload, struct arena *arena,
                 struct diagnostics *diagnostics);
