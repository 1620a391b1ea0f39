#include "server/core/tls_setup.h"

#include "base/memory.h"

/* NULL after adding to `diagnostics`. */
static struct tls_certificate *load(struct tls_identity identity, struct position certificate_at,
                                    struct position key_at, struct diagnostics *diagnostics)
{
    struct problem problem;
    struct tls_certificate *certificate;
    int result = tls_certificate_load(&certificate, &identity, &problem);
    if (result == 0)
        return certificate;
    diagnostics_error(diagnostics, result == -ERROR_TLS_CERTIFICATE ? certificate_at : key_at, "%s",
                      problem.text);
    return NULL;
}

/* For any settings with the members `cert` and `key`. */
#define LOAD(settings, diagnostics)                                                             \
    load((struct tls_identity){(settings)->cert, (settings)->key}, POSITION_OF(settings, cert), \
         POSITION_OF(settings, key), diagnostics)

/* Returns how many were good. */
static size_t load_all(const struct listener_tls_config *config, struct tls_certificate **into,
                       struct diagnostics *diagnostics)
{
    size_t count = 0;
    for (size_t i = 0; i < config->certificates.count; i++) {
        into[count] = LOAD(&config->certificates.items[i], diagnostics);
        count += into[count] != NULL;
    }
    return count;
}

/* `algorithms` is a member of the section's struct. Returns false after adding to `diagnostics`. */
static bool set_algorithms(struct tls_context *context, const struct section *section,
                           const struct tls_algorithms *algorithms, struct diagnostics *diagnostics)
{
    size_t errors_before = diagnostics->error_count;
    struct problem problem;
    if (algorithms->min_version == TLS_MIN_VERSION_1_3)
        tls_context_require_1_3(context);
    if (algorithms->ciphers.count > 0 &&
        tls_context_set_ciphers(context, algorithms->ciphers.items, algorithms->ciphers.count,
                                &problem) < 0)
        diagnostics_error(diagnostics, section_position(section, &algorithms->ciphers),
                          "ciphers: %s", problem.text);
    if (algorithms->groups.count > 0 &&
        tls_context_set_groups(context, algorithms->groups.items, algorithms->groups.count,
                               &problem) < 0)
        diagnostics_error(diagnostics, section_position(section, &algorithms->groups), "groups: %s",
                          problem.text);
    return diagnostics->error_count == errors_before;
}

/* A context is made even when a certificate is bad, to find the mistakes in the rest. */
static struct tls_context *keep_if(bool complete, struct tls_context *context)
{
    if (complete)
        return context;
    tls_context_free(context);
    return NULL;
}

struct tls_context *tls_setup_listener(const struct listener_config *listener,
                                       struct slot_list slots, struct diagnostics *diagnostics)
{
    static const char *const protocols[] = {
        [LISTENER_AUTO] = "\x02h2\x08http/1.1\x08http/1.0",
        [LISTENER_HTTP1] = "\x08http/1.1\x08http/1.0",
        [LISTENER_H2] = "\x02h2",
    };
    const struct listener_tls_config *config = &listener->tls;
    if (!config->enabled)
        return NULL;
    struct tls_certificate **certificates =
        must(calloc(config->certificates.count + 1, sizeof(struct tls_certificate *)));
    struct tls_server_options options = {
        .certificates = certificates,
        .certificate_count = load_all(config, certificates, diagnostics),
        .protocols = listener->tcp.enabled ? "" : protocols[listener->protocol],
        .slots = slots.items,
        .slot_count = slots.count,
        .self_signed = config->self_signed,
        .client_ca_file = config->client_ca,
        .client_auth = config->client_auth == CLIENT_AUTH_OPTIONAL ? TLS_CLIENT_AUTH_OPTIONAL
                                                                   : TLS_CLIENT_AUTH_REQUIRED,
        .realm = listener->name,
    };
    struct problem problem;
    struct tls_context *context = tls_server_context(&options, &problem);
    if (!context)
        diagnostics_error(diagnostics, POSITION_OF(config, client_ca), "%s", problem.text);
    free(certificates);
    bool is_set =
        context && set_algorithms(context, &config->section, &config->algorithms, diagnostics);
    return keep_if(is_set && options.certificate_count == config->certificates.count, context);
}

struct tls_context *tls_setup_upstream(const struct upstream_config *upstream,
                                       struct diagnostics *diagnostics)
{
    if (!upstream_uses_tls(upstream))
        return NULL;
    const struct upstream_tls_config *config = &upstream->tls;
    struct tls_certificate *certificate = config->cert ? LOAD(config, diagnostics) : NULL;
    struct tls_client_options options = {
        .ca_file = config->ca,
        .insecure = !config->verify,
        .resumes = config->resume,
        .renegotiates = config->renegotiate,
    };
    struct problem problem;
    struct tls_context *context = tls_client_context(&options, &problem);
    if (!context) {
        diagnostics_error(diagnostics, POSITION_OF(config, ca), "%s", problem.text);
        tls_certificate_free(certificate);
        return NULL;
    }
    if (certificate)
        tls_client_present(context, certificate);
    bool is_set = set_algorithms(context, &config->section, &config->algorithms, diagnostics);
    return keep_if(is_set && (certificate || !config->cert), context);
}
