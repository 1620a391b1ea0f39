/* Whether a run passed, and why not. The exit status, JUnit and Markdown all follow from here, so
 * they agree. */
#pragma once

#include "base/exit.h"
#include "load/export/sweep.h"

enum strictness { WARNINGS_PASS, WARNINGS_FAIL };

/* One thing that a run is judged on. */
struct verdict {
    const char *kind; /* "run", "threshold", "stop", "search" or "warning" */
    const char *name, *text;
    enum exit_status status; /* that it leads to */
};

struct verdicts {
    struct verdict *items;
    size_t count;
};

/* The first is on the run as a whole. They point into the result and the arena. */
struct verdicts verdicts_of(const struct result *result, enum strictness strictness,
                            struct arena *arena);

/* In place of those of a run that has no result. */
extern const struct verdict verdict_broke_off;

enum exit_status result_status(const struct result *result, enum strictness strictness);

/* That of an interrupted run, or else of the first run that did not pass. */
enum exit_status sweep_status(const struct sweep *sweep, enum strictness strictness);

/* "passed", "FAILED" or "interrupted". */
const char *status_word(enum exit_status status);
