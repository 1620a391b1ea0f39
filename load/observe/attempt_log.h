/* The lines of --log, which docs/load/debugging.md describes. */
#pragma once

#include "base/text.h"
#include "load/model/observer.h"

/* What all lines of a run share. */
struct attempt_log_context {
    uint64_t clock_offset_ns; /* from the monotonic clock to the real-time clock */
    const char *swept_value;  /* NULL outside a sweep */
};

/* Adds one JSON object and a newline. */
void attempt_log_write(struct text *line, const struct attempt_log_context *context,
                       const struct observed_attempt *attempt);

/* "ok", "failed", "ignored" or "cut_off". */
const char *attempt_result_name(const struct observed_attempt *attempt);

/* Adds the error class of an attempt that has one, as results spell it. */
void attempt_add_error(struct text *into, const struct sample *sample);
