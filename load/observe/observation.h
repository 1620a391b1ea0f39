/* The observer of `weft load`, which serves --log and --trace, for one run or several in turn. */
#pragma once

#include "load/observe/attempt_log.h"
#include "load/observe/line_writer.h"
#include "load/observe/trace.h"
#include "load/result/result.h"

/* Start with zeroes, and then give it a log, a trace, both or neither. It owns them. */
struct observation {
    struct line_writer *log;
    struct trace *trace;
    int log_error; /* of a write, or 0 */

    struct observer observer;
    struct attempt_log_context context;
};

/* The observer for a run, or NULL if it needs none. `swept_value` is NULL outside a sweep. */
const struct observer *observation_begin(struct observation *observation, const char *swept_value);

/* Waits for the log, and gives the result a warning if lines were lost. */
void observation_end(struct observation *observation, struct result *result);

void observation_release(struct observation *observation);
