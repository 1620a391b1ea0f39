/* The component that sends spans to a collector. Workers add them to a bounded queue, and a strand
 * posts all that has gathered, one batch at a time. No request ever waits for the collector. */
#pragma once

#include "config/server/server.h"
#include "server/core/component.h"

struct trace_exporter;

/* A sample may fill only a part of the queue, so that it cannot crowd out the notable traces: those
 * of slow and failed requests. */
enum trace_worth { TRACE_ORDINARY, TRACE_NOTABLE };

/* Of the settings that the exporter uses. Sampling is not among them. */
uint64_t trace_exporter_digest(const struct server_config *config);

/* Needs no runtime. It takes a share of `config`. */
struct component *trace_exporter_prepare(struct server_config *config,
                                         struct diagnostics *diagnostics);
struct trace_exporter *trace_exporter_of(struct component *component);

/* These are for workers, and do not park. A trace is encoded only if there is room for it. Then it
 * is added, as a run of spans (otlp.h). Both count what they turn away as dropped. */
MUST_CHECK bool trace_exporter_admits(struct trace_exporter *exporter, enum trace_worth worth,
                                      unsigned span_count);
MUST_CHECK bool trace_exporter_add(struct trace_exporter *exporter, const struct text *spans,
                                   unsigned span_count);
