/* The keys under `tls`. */
#include "config/server/server_internal.h"

#define ALGORITHM_KEYS(settings)                                                                   \
    VALUE_KEY("min_version", VALUE_CHOICE("1.2", "1.3"), settings, algorithms.min_version,         \
              "The oldest version of TLS to speak", .fallback = "1.2"),                            \
        VALUE_KEY("ciphers", &value_name, settings, algorithms.ciphers,                            \
                  "The cipher suites to allow, the favourite first, by OpenSSL's or IANA's names", \
                  .shape = KEY_LIST),                                                              \
        VALUE_KEY("groups", &value_name, settings, algorithms.groups,                              \
                  "The groups to allow for the key exchange, such as `X25519` and `P-256`",        \
                  .shape = KEY_LIST)

static void check_certificate(__attribute__((unused)) struct decoder *decoder, void *settings)
{
    struct certificate_config *certificate = settings;
    if (!certificate->key)
        certificate->key = certificate->cert;
}

static const struct key certificate_keys[] = {
    VALUE_KEY("cert", &value_path, struct certificate_config, cert,
              "A PEM file: the certificate, then its chain", .required = true),
    VALUE_KEY("key", &value_path, struct certificate_config, key,
              "Its private key, unless that is in the same file"),
    {0},
};

const struct schema certificate_schema = {sizeof(struct certificate_config), certificate_keys,
                                          .shorthand = true, .check = check_certificate};

static void check_listener_tls(struct decoder *decoder, void *settings)
{
    struct listener_tls_config *tls = settings;
    tls->enabled = true;
    if (tls->self_signed && tls->certificates.count)
        diagnostics_error(decoder->diagnostics, POSITION_OF(tls, self_signed),
                          "self_signed has no effect beside certificates: keep one of them");
    bool has_acme = tls->acme.follows_routes || tls->acme.names.count > 0;
    if (!tls->self_signed && !tls->certificates.count && !has_acme && !tls->section.faulty)
        diagnostics_error(decoder->diagnostics, tls->section.position,
                          "tls needs certificates, or self_signed: true, or acme: true");
    if (GIVEN(tls, client_auth) && !GIVEN(tls, client_ca) && !tls->section.faulty)
        diagnostics_error(decoder->diagnostics, POSITION_OF(tls, client_auth),
                          "client_auth needs client_ca, the authorities to check clients against");
}

static const struct key listener_tls_keys[] = {
    SECTION_KEY("certificates", &certificate_schema, struct listener_tls_config, certificates,
                "Chosen by server name; the first is the fallback", .shape = KEY_LIST),
    VALUE_KEY("acme", &value_bool, struct listener_tls_config, acme.follows_routes,
              "Get and renew a certificate for each host that the routes name",
              .fallback = "false"),
    VALUE_KEY("acme", &value_acme_name, struct listener_tls_config, acme.names,
              "Or for each of these names", .shape = KEY_LIST),
    VALUE_KEY("self_signed", &value_bool, struct listener_tls_config, self_signed,
              "Make a certificate at start instead, for trying things out", .fallback = "false"),
    VALUE_KEY("client_ca", &value_path, struct listener_tls_config, client_ca,
              "A PEM file of authorities; clients are asked for a certificate from one of them"),
    VALUE_KEY("client_auth", VALUE_CHOICE("required", "optional"), struct listener_tls_config,
              client_auth, "Whether a client needs a certificate; a bad one is always refused",
              .fallback = "required"),
    ALGORITHM_KEYS(struct listener_tls_config),
    {0},
};

const struct schema listener_tls_schema = {sizeof(struct listener_tls_config), listener_tls_keys,
                                           .check = check_listener_tls};

static void check_upstream_tls(struct decoder *decoder, void *settings)
{
    struct upstream_tls_config *tls = settings;
    if (tls->ca && !tls->verify)
        diagnostics_error(decoder->diagnostics, POSITION_OF(tls, ca),
                          "ca has no effect with verify: false");
    if (GIVEN(tls, key) && !GIVEN(tls, cert) && !tls->section.faulty)
        diagnostics_error(decoder->diagnostics, POSITION_OF(tls, key),
                          "key needs cert, the certificate that it belongs to");
}

static const struct key upstream_tls_keys[] = {
    VALUE_KEY("ca", &value_path, struct upstream_tls_config, ca,
              "A PEM file of the authorities to trust, instead of the system's"),
    VALUE_KEY("verify", &value_bool, struct upstream_tls_config, verify,
              "Check each server's certificate chain and name", .fallback = "true"),
    VALUE_KEY("server_name", &value_host, struct upstream_tls_config, server_name,
              "The name to ask for and to check, instead of each server's host"),
    VALUE_KEY("cert", &value_path, struct upstream_tls_config, cert,
              "A PEM file: a client certificate to show to the servers, then its chain"),
    VALUE_KEY("key", &value_path, struct upstream_tls_config, key,
              "Its private key, unless that is in the same file"),
    VALUE_KEY("resume", &value_bool, struct upstream_tls_config, resume,
              "Resume the last session with a server, to shorten the handshake",
              .fallback = "true"),
    VALUE_KEY("renegotiate", &value_bool, struct upstream_tls_config, renegotiate,
              "Let a TLS 1.2 server start a new handshake, as to ask for a client certificate",
              .fallback = "false"),
    ALGORITHM_KEYS(struct upstream_tls_config),
    {0},
};

const struct schema upstream_tls_schema = {sizeof(struct upstream_tls_config), upstream_tls_keys,
                                           .check = check_upstream_tls};

uint64_t listener_tls_add_files(const struct listener_tls_config *tls, uint64_t digest,
                                file_digester *add)
{
    for (size_t i = 0; i < tls->certificates.count; i++)
        digest = add(add(digest, tls->certificates.items[i].cert), tls->certificates.items[i].key);
    return add(digest, tls->client_ca);
}

uint64_t upstream_tls_add_files(const struct upstream_tls_config *tls, uint64_t digest,
                                file_digester *add)
{
    return add(add(add(digest, tls->ca), tls->cert), tls->key);
}
