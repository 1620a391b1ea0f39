/* The language of conditions: `state != "done" and tries < 3`, `read.p99 < 50ms`. An expression is
 * compiled once and never changes, so any thread may evaluate it. Nothing here parks.
 * docs/load/thresholds.md gives the grammar. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "config/value/suggest.h"

struct expression;

/* Zeroes are missing, which equals nothing and differs from everything. Text that looks like a
 * number counts as one, and the truth values are the texts `true` and `false`. Times are in
 * seconds. NAN is a number that is not known yet: what depends on it neither holds nor fails. */
struct term {
    enum { TERM_MISSING, TERM_NUMBER, TERM_TEXT } kind;
    double number;
    struct slice text; /* a number has one too, if it was written out */
};

static inline struct term term_of_number(double number)
{
    return (struct term){.kind = TERM_NUMBER, .number = number};
}

static inline struct term term_of_text(struct slice text)
{
    return (struct term){.kind = TERM_TEXT, .text = text};
}

/* What a value measures, where that is known beforehand. Unlike measures do not compare. */
enum dimension {
    DIMENSION_ANY,
    DIMENSION_NUMBER,
    DIMENSION_TIME,
    DIMENSION_SHARE,
    DIMENSION_TRUTH
};

struct expression_name {
    const char *text; /* with its dots; it is in the arena */
    unsigned slot;
    enum dimension dimension;     /* may be left alone */
    struct suggestion suggestion; /* ready for suggestion_offer */
};

/* Sets the name's slot; or offers the names that there are to its `suggestion`, and returns false.
 */
typedef bool expression_resolver(void *context, struct expression_name *name);

/* A text must stay valid until the evaluation is over. */
typedef struct term expression_fetcher(void *context, unsigned slot);

/* Compiles into `arena`. NULL, with the reason and the place in `problem`, if it is wrong. */
const struct expression *expression_compile(const char *text, expression_resolver *resolve,
                                            void *context, struct arena *arena,
                                            struct problem *problem);

/* Reads the arguments and the ) of a call, and moves `*at` past them. Sets the slot from which the
 * result is fetched; or returns false, with the reason in the compilation's problem. */
typedef bool expression_call_reader(void *context, struct expression_name *function,
                                    const char **at);

/* For an expression of any type that stands inside other text, and may call functions. Takes as
 * much as it can from `*at`, which must last as long as the arena. A problem gives no place, and
 * does not quote the text, which may hold a key. */
const struct expression *expression_read(const char **at, expression_resolver *resolve,
                                         expression_call_reader *read_call, void *context,
                                         struct arena *arena, struct problem *problem);

/* Whether it is only a name or a call. */
bool expression_is_lone_slot(const struct expression *expression);

/* Whether its value is true or false. */
bool expression_is_truth(const struct expression *expression);

struct term expression_value(const struct expression *expression, expression_fetcher *fetch,
                             void *context);

/* False unless it is a number, or text that looks like one. */
MUST_CHECK bool term_to_number(struct term term, double *number);

/* Allocates nothing. A lone value holds unless it is missing, empty, `false`, `null` or 0. */
bool expression_holds(const struct expression *expression, expression_fetcher *fetch,
                      void *context);
