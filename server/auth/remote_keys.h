/* The keys at a JWKS URL: a component that fetches them in the background, and keeps the last good
 * ones while the issuer is away. The routes that name one URL share it, across reloads too. */
#pragma once

#include "config/server/server.h"
#include "server/auth/key_set.h"
#include "server/core/component.h"

struct remote_keys;

/* As upstream_digest and upstream_prepare. It starts with the keys of `predecessor`, which may be
 * NULL. */
uint64_t remote_keys_digest(const struct jwt_config *config, const struct dns_config *dns);
struct component *remote_keys_prepare(struct server_config *source, const struct jwt_config *config,
                                      struct component *predecessor,
                                      struct diagnostics *diagnostics);

struct remote_keys *remote_keys_of(struct component *component);

/* As key_set_verify, from any worker. If the token's key is unknown, it waits for a fetch, unless
 * there has just been one for that reason. Gives -ENODATA while no fetch has ever worked. */
MUST_CHECK int remote_keys_verify(struct remote_keys *remote, const struct token *token);
