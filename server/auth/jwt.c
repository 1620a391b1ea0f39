/* A route's `auth.jwt`: bearer tokens (RFC 6750) that an issuer has signed. */
#include "server/auth/check.h"

#include "base/strings/encoding.h"
#include "server/auth/remote_keys.h"

struct jwt_auth {
    struct auth_filter base;
    struct key_set *const *file_keys; /* either this... */
    struct remote_keys *remote_keys;  /* ...or this */
};

struct bearer {
    struct identity identity;
    struct token token;
};

static int read_claim(struct exchange *exchange, const char *name, struct slice *value)
{
    return token_read_claim(exchange->identity->token, slice_of(name), exchange->arena, value);
}

/* The claims come first, as they cost less than the signature. Gives -EACCES with a `fault`. */
static int verify(const struct jwt_auth *auth, struct exchange *exchange, struct token *token,
                  const char **fault)
{
    *fault =
        token_claims_fault(token, &exchange->route->config->auth.jwt, clock_read(CLOCK_REALTIME));
    if (*fault)
        return -EACCES;
    int result = auth->remote_keys ? remote_keys_verify(auth->remote_keys, token)
                                   : key_set_verify(*auth->file_keys, token);
    *fault = result == -ENOKEY ? "The token is not signed with a known key"
                               : "The token's signature is wrong";
    return result == -ENOKEY ? -EACCES : result;
}

static int identify(const struct jwt_auth *auth, struct exchange *exchange, struct slice text,
                    const char **fault)
{
    struct bearer *bearer = arena_allocate(exchange->arena, sizeof *bearer);
    if (!bearer)
        return -ENOMEM;
    TRY(token_parse(&bearer->token, text, exchange->arena, fault));
    TRY(verify(auth, exchange, &bearer->token, fault));
    bearer->identity = (struct identity){.read_claim = read_claim, .token = &bearer->token};
    TRY(token_read_claim(&bearer->token, SLICE("sub"), exchange->arena, &bearer->identity.user));
    exchange->identity = &bearer->identity;
    return 0;
}

static int on_request(const struct filter *filter, struct exchange *exchange)
{
    const struct jwt_auth *auth = (const struct jwt_auth *)filter;
    bool has_given_password = exchange->identity;
    if (has_given_password)
        return FILTER_CONTINUE;

    struct slice text = auth_credentials(exchange, SLICE("Bearer"));
    const char *fault = NULL;
    int result = text.data ? identify(auth, exchange, text, &fault) : -EACCES;
    if (result == 0)
        return auth_allow(&auth->base);
    if (result != -EACCES)
        return auth_fail(&auth->base, exchange, result,
                         result == -ENODATA ? "The issuer's keys could not be fetched" : NULL);
    struct slice challenge = SLICE("Bearer");
    if (fault && !exchange->route->config->errors.details)
        challenge = SLICE("Bearer error=\"invalid_token\"");
    else if (fault)
        challenge = ARENA_JOIN(exchange->arena,
                               SLICE("Bearer error=\"invalid_token\", error_description=\""),
                               slice_of(fault), SLICE("\""));
    TRY(auth_challenge(exchange, challenge));
    return auth_deny(&auth->base, exchange, FAILURE_UNAUTHORIZED, fault);
}

static int parse_keys(struct key_set **keys, const struct text *text, struct key_fault *fault)
{
    if (text->size > 0 && text->data[strspn(text->data, " \t\r\n")] == '{')
        return key_set_parse_jwks(keys, text_slice(text), fault);
    if (text->size > 0 && strstr(text->data, "-----BEGIN "))
        return key_set_parse_pem(keys, text_slice(text), fault);
    return problem_set(&fault->problem, -EINVAL, "it is neither a JWKS nor PEM");
}

static void parse_key_file(void *contents, const struct route_file_source *source)
{
    TEXT(text);
    struct key_fault fault = {.problem = {"it is not text"}};
    struct position position = {source->path, 1, 1};
    if (encoding_decode(source->bytes, &text) && parse_keys(contents, &text, &fault) == 0) {
        if (fault.unusable_count > 0)
            diagnostics_warning(source->diagnostics, position,
                                "%zu of its keys cannot be used: damaged, or not " USABLE_KEYS,
                                fault.unusable_count);
        return;
    }
    for (size_t i = 0; i < fault.offset; i++) {
        position.line += text.data[i] == '\n';
        position.column = text.data[i] == '\n' ? 1 : position.column + 1;
    }
    diagnostics_error(source->diagnostics, position, "%s", fault.problem.text);
}

static void release_key_file(void *contents)
{
    key_set_release(*(struct key_set **)contents);
}

const struct filter *jwt_filter(struct route_builder *builder)
{
    static const struct route_file_type key_file = {sizeof(struct key_set *), parse_key_file,
                                                    release_key_file};
    const struct jwt_config *config = &builder->config->auth.jwt;
    if (!config->keys.text)
        return NULL;
    struct jwt_auth *auth = ROUTE_NEW(
        builder, struct jwt_auth,
        .base = auth_filter_init(builder, "jwt", (struct filter){.on_request = on_request}));
    if (config->keys.is_url)
        auth->remote_keys = remote_keys_of(
            (struct component *)name_map_get(builder->remote_keys, config->keys.text));
    else
        auth->file_keys =
            route_builder_file(builder, &key_file, config->keys.text, POSITION_OF(config, keys));
    return &auth->base.filter;
}
