/* What the compilers of the drivers share. */
#pragma once

#include "base/memory.h"
#include "load/compile/compile.h"
#include "load/script/script_internal.h"

#define NEW_ITEMS(arena, array, most) \
    ((array).items = must(arena_array(arena, most, sizeof *(array).items)))

/* A driver's compiler calls these two, and compiles what the op sends between them. The first makes
 * `compiler->script`, with `let`. The second adds `verify`, captures, measures and `poll.until`,
 * and sets all of the op that op_compile does, but for its driver. */
void op_compile_begin(struct op_compiler *compiler, struct op *op);
void op_compile_end(struct op_compiler *compiler, struct op *op);

/* NULL if there is no text, or after adding an error. */
const struct template *op_compile_template(struct op_compiler *compiler, const char *text,
                                           enum escaping escaping, struct position position);

/* Also notes in the script what it must keep of a response. `name` is NULL for the body. */
struct probe op_compile_probe(struct script *script, enum probe_kind kind, const char *name);

/* `let` comes before the op's other templates, which may use its names. */
void op_compile_bindings(struct op_compiler *compiler, struct op *op);
void op_compile_captures(struct op_compiler *compiler, struct op *op);
void op_compile_measures(struct op_compiler *compiler, struct op *op);

/* The request of the op at hand, with all of it rendered that is the same every time. */
void op_compile_request(struct op_compiler *compiler);

/* What the op's kind of body says of its Content-Type. Both are NULL if it says nothing. */
struct body_type {
    const char *usual;
    const char *mark; /* a part of every type that suits it */
};

struct body_type op_body_type(const struct op_config *config);

/* `type` is the Content-Type in force, or "". Returns whether the op has a body. */
bool op_compile_body(struct op_compiler *compiler, const char *type);

/* One template for a YAML value that is sent as JSON. */
const struct template *op_compile_json(struct op_compiler *compiler, const struct node *root);

/* For the values in a body of that Content-Type, which may be "". */
enum escaping op_escaping_of_text(const char *body, const char *type);

/* NULL after adding an error. */
const struct body_file *op_open_file(struct op_compiler *compiler, const char *path,
                                     struct position position);

/* Adds to the script's expectations, which must have room. */
void op_compile_expectations(struct op_compiler *compiler, enum probe_kind kind,
                             const struct expectation_config *configs, size_t count);

/* As op_compile, for an op that has the key. */
void op_compile_websocket(struct op_compiler *compiler, struct op *op);
