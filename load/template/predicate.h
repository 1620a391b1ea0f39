/* An expression over the names that templates have: an op's `if`, `while` or `poll.until`. */
#pragma once

#include "load/template/template.h"

/* In the scope's arena. NULL if it is refused. */
const struct predicate *predicate_compile(const char *text, struct template_scope *scope,
                                          struct problem *problem);

/* Does not park. */
bool predicate_holds(const struct predicate *predicate, const struct user_state *user);

bool predicate_reads_status(const struct predicate *predicate);

/* By the op's `if`. Takes only the rows which that reads, so an op that is left out uses up no
 * others. True if they cannot be had, which the op's own rows_take then tells. */
bool op_should_run(const struct op *op, struct user_state *user);

/* By the op's `while`. */
static inline bool op_should_repeat(const struct op *op, const struct user_state *user)
{
    return op->repeat_while && predicate_holds(op->repeat_while, user);
}
