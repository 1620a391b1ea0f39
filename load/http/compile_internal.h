/* What the two halves of the op compiler share. */
#pragma once

#include "base/memory.h"
#include "load/http/script_internal.h"

struct op_compiler {
    const struct op_sources *sources;
    struct diagnostics *diagnostics;
    struct template_scope scope;
    const struct op_config *config;
    struct script *script;
    const struct flag_header *flag_headers; /* one for each in the sources */
    bool framing_is_refused;                /* for an earlier op */
};

#define NEW_ITEMS(arena, array, most) \
    ((array).items = must(arena_array(arena, most, sizeof *(array).items)))

/* NULL if there is no text, or after adding a mistake. */
const struct template *op_compile_template(struct op_compiler *compiler, const char *text,
                                           enum escaping escaping, struct position position);

/* Once, before the ops. */
void op_compile_flag_headers(struct op_compiler *compiler);

/* The request of the op at hand, with all of it rendered that is the same every time. */
void op_compile_request(struct op_compiler *compiler);
