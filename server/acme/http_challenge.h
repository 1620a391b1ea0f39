/* The answers to HTTP-01 challenges (RFC 8555 8.3). They belong to the process, so a reload in the
 * middle of a validation does no harm. */
#pragma once

#include "base/list.h"
#include "server/request/handler.h"

/* The caller supplies the storage, and keeps the text alive until the challenge is ended. */
struct http_challenge {
    struct slice key_authorization; /* which starts with the token and a dot */
    struct link link;
};

void http_challenge_begin(struct http_challenge *challenge);
void http_challenge_end(struct http_challenge *challenge);

/* Whether the request is for a challenge under way. Other tokens are left to the routes, since an
 * upstream may have an ACME client of its own. */
bool http_challenge_is_asked(const struct http_head *request);

extern const struct handler http_challenge_handler;
