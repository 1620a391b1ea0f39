/* Verdicts as JUnit XML, which CI systems show as tests: a suite for each run, and a case for each
 * verdict. */
#pragma once

#include "load/export/verdict.h"

void junit_write(struct text *into, const struct sweep *sweep, enum strictness strictness);
