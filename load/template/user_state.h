/* What a virtual user remembers from one op to the next: captures, cookies and the last status. It
 * lasts for one stanza. One fiber owns it, and nothing here parks. */
#pragma once

#include "base/text.h"
#include "load/model/workload.h"
#include "load/template/cookie_jar.h"

struct captured {
    struct text text; /* or, while it is missing, why it is; empty if no op has looked for it */
    bool is_present;
};

struct user_memory {
    struct cookie_jar jar;
    struct text detail;         /* see detail.h */
    struct captured captures[]; /* one for each name in the symbol table */
};

/* Start with the first four members, and zeroes. */
struct user_state {
    const struct workload *workload;
    const struct phase *phase;
    uint64_t stanza; /* within the phase; it picks the data rows */
    uint64_t cycle;  /* of the op at hand */
    unsigned repeat; /* of that op, by `while`, from 0 */

    unsigned status;            /* of the answer to the last request; 0 if none came */
    bool is_polling;            /* that answer did not meet its poll's `until` */
    struct user_memory *memory; /* NULL until there is a capture, a cookie or a detail */
};

static inline bool user_state_has_capture(const struct user_state *user, size_t index)
{
    return user->memory && user->memory->captures[index].is_present;
}

/* Makes it at first use. NULL when memory is out. */
MUST_CHECK struct user_memory *user_state_memory(struct user_state *user);

/* Frees its memory. */
void user_state_release(struct user_state *user);
