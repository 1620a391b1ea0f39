/* A JSON Web Token (RFC 7519) in the compact form of a signed one. Nothing here parks. */
#pragma once

#include "config/route/auth.h"
#include "server/auth/jose.h"
#include "tls/public_key.h"

enum { TOKEN_LIMIT = 16 << 10 };

/* It points into the text that it was parsed from, and into the arena. */
struct token {
    struct slice text, signed_part, signature;
    struct slice algorithm_name;
    struct signature_algorithm algorithm;
    struct slice key_id; /* empty for none */
    yyjson_val *claims;
};

/* Checks only the form. Returns 0, -ENOMEM, or -EACCES with a static string in `fault`. */
MUST_CHECK int token_parse(struct token *token, struct slice text, struct arena *arena,
                           const char **fault);

/* NULL if the claims are good at that time since the epoch; or else a static string. */
const char *token_claims_fault(const struct token *token, const struct jwt_config *config,
                               uint64_t now_ns);

/* As jose_text. Unless a claim has the whole name, its dots lead into objects. */
MUST_CHECK int token_read_claim(const struct token *token, struct slice name, struct arena *arena,
                                struct slice *value);
