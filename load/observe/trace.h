/* --trace: prints each attempt with its requests, answers, checks and captures. Credentials are
 * hidden, and what a server sends cannot steer the terminal. For a run of one worker. */
#pragma once

#include "load/model/observer.h"

#include <stdio.h>

enum { TRACED_SIZE = 4 << 10 }; /* of a body, a header or a value */

struct trace;

struct trace *trace_create(FILE *file);
const struct tracer *trace_tracer(const struct trace *trace);

/* Prints what the calling fiber has shown to the tracer since its last attempt. */
void trace_end_attempt(struct trace *trace, const struct observed_attempt *attempt);

/* Takes NULL too. */
void trace_destroy(struct trace *trace);
