/* Splits commands into words, as bash or Windows cmd would. Nothing is run or expanded. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

struct shell_word {
    struct slice text; /* a NUL follows it */
    unsigned line;
};

struct shell {
    enum { SHELL_BASH, SHELL_CMD } dialect;
    struct slice rest;
    unsigned line;       /* after a refusal, that of the fault */
    unsigned lossy_line; /* the first on which Chromium wrote a space for another character */
    ARRAY_OF(struct shell_word) words;
};

/* The lines of `script` end in \n alone. The dialect is told from the quotes that it has. */
struct shell shell_open(struct slice script);

/* Puts the next command in `words`, in `arena`. Returns 1, 0 at the end, or -EINVAL. */
MUST_CHECK int shell_next(struct shell *shell, struct arena *arena, struct problem *problem);
