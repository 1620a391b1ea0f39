/* An account with one authority, which all names share. */
#pragma once

#include "config/server/server.h"
#include "sched/semaphore.h"
#include "server/acme/schedule.h"
#include "tls/context.h"
#include "tls/private_key.h"

struct acme_account {
    atomic_uint holders;
    uint64_t digest;
    struct server_config *source; /* a reference, which keeps `config` alive */
    const struct acme_config *config;
    struct tls_context *tls; /* NULL for http */
    char *folder;
    bool has_cleartext_listener; /* without one, HTTP-01 cannot work */

    /* The rest is for fibers that are pinned to worker 0. */
    struct semaphore turns;   /* bounds the names that are at work at once */
    struct semaphore opening; /* held while a session opens */
    struct private_key *key;  /* NULL until it is needed */
    struct text url;          /* empty until the authority has told it */
    /* A session that cannot open speaks for those that follow it, for a while. */
    struct {
        int64_t until_s, retry_after_s;
        int error;
        struct problem problem;
    } failure;
};

/* Both read files, and need no runtime. The result is an account also after an error. */
uint64_t acme_account_digest(const struct server_config *config);
struct acme_account *acme_account_create(struct server_config *source,
                                         struct diagnostics *diagnostics);

/* For any thread. NULL may be released. */
struct acme_account *acme_account_share(struct acme_account *account);
void acme_account_release(struct acme_account *account);
