/* What a virtual user remembers from one op to the next: captures, cookies, sockets and the last
 * status. It lasts as long as the user: one stanza, or a whole phase. The branches of a `parallel`
 * have a copy each, and share its memory. Only one strand touches it, and nothing here parks. */
#pragma once

#include "base/text.h"
#include "load/model/workload.h"
#include "load/template/cookie_jar.h"

struct captured {
    struct text text; /* or, while it is missing, why it is; empty if no op has looked for it */
    bool is_present;
    bool is_json; /* see struct value */
};

struct unique_row {
    uint64_t row;
    bool is_taken;
};

/* A socket that stays open from op to op. It is a member of its driver's own struct. */
struct kept_socket {
    struct kept_socket *next;
    unsigned number; /* see struct op */
    /* Call it on the socket's worker, or once the run's clients have ended. Does not park. */
    void (*release)(struct kept_socket *socket);
};

struct user_memory {
    struct kept_socket *sockets;
    struct cookie_jar jar;
    struct text detail;         /* see detail.h */
    struct text measurements;   /* of the last response: an array of struct measurement */
    struct unique_row *rows;    /* one for each table; NULL until one is taken */
    struct captured captures[]; /* one for each name in the symbol table */
};

/* Start with the first four members, and zeroes. */
struct user_state {
    const struct workload *workload;
    const struct phase *phase;
    uint64_t stanza; /* within the phase; it picks the data rows */
    uint64_t cycle;  /* of the op at hand */
    unsigned repeat; /* of that op, by `while`, from 0 */
    /* From 0, and unique over workers and shards. The stanza's, where users last for only one. */
    uint64_t number;
    bool is_in_once;                  /* `stanza` is then the user's number */
    const struct user_memory *shared; /* what `setup` has captured; or NULL */

    bool is_in_dry_run;         /* so its captures are stand-ins, such as {{item}} */
    unsigned status;            /* of the answer to the last request; 0 if none came */
    bool is_polling;            /* that answer did not meet its poll's `until` */
    struct user_memory *memory; /* NULL until there is a capture, a cookie or a detail */
};

/* The user's own, or else that of `setup`. NULL if it is missing. */
static inline const struct captured *user_state_capture(const struct user_state *user, size_t index)
{
    const struct captured *own = user->memory ? &user->memory->captures[index] : NULL;
    if (own && (own->is_present || own->text.size > 0))
        return own->is_present ? own : NULL;
    const struct captured *shared = user->shared ? &user->shared->captures[index] : NULL;
    return shared && shared->is_present ? shared : NULL;
}

static inline bool user_state_has_capture(const struct user_state *user, size_t index)
{
    return user_state_capture(user, index);
}

/* The user's cookies, which start as those of `setup`. NULL if it has no jar. */
static inline const struct cookie_jar *user_state_jar(const struct user_state *user)
{
    return user->memory ? &user->memory->jar : user->shared ? &user->shared->jar : NULL;
}

/* Makes it at first use. NULL when memory is out. */
MUST_CHECK struct user_memory *user_state_memory(struct user_state *user);

static inline bool user_state_has_sockets(const struct user_state *user)
{
    return user->memory && user->memory->sockets;
}

/* NULL if it has none with that number. */
struct kept_socket *user_state_socket(const struct user_state *user, unsigned number);

/* For a user that has its memory, and no socket with that number. */
void user_state_keep_socket(struct user_state *user, unsigned number, struct kept_socket *socket);

/* These release the one with that number, if any, or all. */
void user_state_drop_socket(struct user_state *user, unsigned number);
void user_state_drop_sockets(struct user_state *user);

/* Frees its memory, and releases its sockets. */
void user_state_release(struct user_state *user);
