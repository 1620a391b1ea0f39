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

/* Allocates nothing. A lone value holds unless it is missing, empty, `false`, `null` or 0. */
bool expression_holds(const struct expression *expression, expression_fetcher *fetch,
                      void *context);
