/* A sweep on the terminal: one row for each run. */
#pragma once

#include "load/export/verdict.h"

void sweep_table_write(struct text *into, const struct sweep *sweep, enum strictness strictness);
