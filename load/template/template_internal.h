/* What the files that compile and render templates share. */
#pragma once

#include "load/template/template.h"

struct rendering {
    const struct user_state *user; /* may be NULL for what does not vary */
    uint64_t seed;
    struct arena *arena;
};

/* Before escaping, unless it is a literal or a choice. Returns as template_render does. */
MUST_CHECK int piece_evaluate(const struct template_piece *piece, const struct rendering *rendering,
                              struct value *value);

/* As `escape`, for a value in that piece. */
MUST_CHECK int piece_escape(const struct template_piece *piece, struct arena *arena,
                            struct value *value);

/* Returns 0, -ENOMEM, or -EDOM if it is too large to be exact, or not a number. */
MUST_CHECK int value_of_number(double number, struct arena *arena, struct value *value);

/* A function whose arguments may be any expressions. */
struct template_function {
    const char *name, *usage;
    size_t least, most; /* arguments */
    /* Gets `most` arguments, if there is a limit; those left out are missing. NULL for `default`,
     * which is the only one that need not evaluate them all. */
    int (*apply)(const struct value *arguments, size_t count, struct arena *arena,
                 struct value *result);
    const char *const
        *words; /* one of these, as a constant, must be the argument at `word_index` */
    size_t word_index;
    bool reads_clock;
};

/* Ends with a row of zeroes. */
extern const struct template_function template_functions[];

struct template_parser {
    const char *at;
    struct template_scope *scope;
    struct problem *problem;
    unsigned depth; /* of calls */
};

#define REFUSE(parser, ...) problem_set((parser)->problem, -EINVAL, __VA_ARGS__)

/* Reads from after the {{ to after the }}. The piece has its escaping, which a filter may change.
 * It may leave a warning in the problem. */
MUST_CHECK int placeholder_read(struct template_parser *parser, struct template_piece *piece);
