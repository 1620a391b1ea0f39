/* What the ops of one stanza share. One fiber owns it, and nothing here parks. */
#pragma once

#include "base/text.h"
#include "load/model/workload.h"
#include "load/template/cookie_jar.h"

struct captured {
    struct text text; /* or, while it is missing, why it is; empty if no op has looked for it */
    bool is_present;
};

struct stanza_memory {
    struct cookie_jar jar;
    struct text detail;         /* see detail.h */
    struct captured captures[]; /* one for each name in the vocabulary */
};

/* Start with the first four members, and zeroes. */
struct stanza {
    const struct workload *workload;
    const struct phase *phase;
    uint64_t number; /* within the phase; it picks the data rows */
    uint64_t cycle;  /* of the op at hand */
    unsigned repeat; /* of that op, by `while`, from 0 */

    struct slice target;          /* of that op's request, while it is under way */
    unsigned status;              /* of the answer to the last request; 0 if none came */
    bool is_polling;              /* that answer did not meet its poll's `until` */
    struct stanza_memory *memory; /* NULL until there is a capture, a cookie or a detail */
};

static inline bool stanza_has_capture(const struct stanza *stanza, size_t index)
{
    return stanza->memory && stanza->memory->captures[index].is_present;
}

/* Makes it at first use. NULL when memory is out. */
MUST_CHECK struct stanza_memory *stanza_memory(struct stanza *stanza);

/* Frees its memory. */
void stanza_end(struct stanza *stanza);
