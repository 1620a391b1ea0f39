/* Compiles the driver's part of an op: its request, `verify`, captures and `poll.until`. For set-up
 * only. */
#pragma once

#include "load/request/message.h"
#include "load/template/template.h"

/* All that ops are compiled from. The arrays need last only for the compilation. */
struct op_sources {
    struct symbol_sources names;
    const struct url *target;
    /* For each op that has none of that name. Their values are templates too. */
    ARRAY_OF(const struct header_config) headers;
    /* Those of -H, which replace all others of their names. Framing has passed framing_check. */
    ARRAY_OF(const struct http_field) flag_headers;
    bool keeps_alive;
    ARRAY_OF(const struct target_config) named_targets; /* the workload has them after `target` */
    struct body_files *files;                           /* outlives the workload */
    unsigned redirects;
    bool is_compressed, ignores_cookies;
};

/* Start with the sources, the diagnostics and the scope, and zeroes. */
struct op_compiler {
    const struct op_sources *sources;
    struct diagnostics *diagnostics;
    struct template_scope scope;
    const struct op_config *config;           /* of the op at hand */
    struct script *script;                    /* the same */
    const struct flag_header *flag_headers;   /* one for each in the sources */
    unsigned target;                          /* of the op at hand, among the workload's */
    struct descriptor_file *descriptor_files; /* that earlier gRPC ops have read */
    bool framing_is_refused;                  /* for an earlier op */
};

/* Once, before the ops. */
void op_compile_flag_headers(struct op_compiler *compiler);

/* Sets the op's driver, script, request and `provides`, and `needs_flow` if it captures. */
void op_compile(struct op_compiler *compiler, struct op *op);

/* NULL if there is no text, or after adding an error. */
const struct predicate *op_compile_condition(struct op_compiler *compiler, const char *text,
                                             struct position position);

/* Whether an HTTP op sends `op->request` every time. */
bool http_op_is_constant(const struct op *op);
