/* A series of requests to the authority (RFC 8555 6 and 7.1 to 7.3), for a fiber that is pinned to
 * worker 0. The calls park. After a failure, `problem` says why. Two codes have a fixed meaning:
 *   -ERROR_REFUSED  the authority has said no, and would again
 *   -EBUSY          it has a rate limit, or trouble of its own */
#pragma once

#include "server/acme/account.h"

#include <jansson.h>

/* The result when only a challenge is at fault, so that another type may work. */
enum { ACME_CHALLENGE_FAILED = -EACCES };

struct acme_reply {
    struct text body, location;
    json_t *json;          /* NULL if the body is none */
    int64_t retry_after_s; /* 0 for none */
};

struct acme_session {
    struct acme_account *account;
    json_t *directory;
    struct text nonce;       /* empty once it is used */
    struct acme_reply reply; /* the last one */
    struct problem problem;
};

/* Declares a session that is released at the end of the block. */
#define ACME_SESSION(name, its_account) \
    AT_EXIT(acme_session_release) struct acme_session name = {.account = (its_account)}
void acme_session_release(struct acme_session *session);

enum acme_access { ACME_ANONYMOUS, ACME_WITH_ACCOUNT };

/* Reads the directory. For ACME_WITH_ACCOUNT, also finds or creates the account. */
MUST_CHECK int acme_session_open(struct acme_session *session, enum acme_access access);

/* `url` is NULL if the authority has left it out, and must not point into the last reply. A NULL
 * payload makes a POST-as-GET. */
MUST_CHECK int acme_get(struct acme_session *session, const char *url);
MUST_CHECK int acme_post(struct acme_session *session, const char *url, const json_t *payload);

/* NULL unless `object` is one, and has a string there. */
static inline const char *acme_string(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static inline bool acme_string_is(const json_t *object, const char *key, const char *value)
{
    return strcmp(acme_string(object, key) ?: "", value) == 0;
}

/* Fails with the words of a problem document, which may be NULL, and with what to do about it. */
int acme_fail_with(struct acme_session *session, int error, const json_t *document);
int acme_fail_for_memory(struct acme_session *session);
