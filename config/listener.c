/* The keys of a listener. */
#include "config/server_schema.h"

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

static void check_tls(struct decoder *decoder, void *settings)
{
    struct listener_tls_config *tls = settings;
    tls->enabled = true;
    if (tls->self_signed && tls->certificates.count)
        mistakes_add(decoder->mistakes, POSITION_OF(tls, self_signed),
                     "self_signed has no effect beside certificates: keep one of them");
    if (!tls->self_signed && !tls->certificates.count && !tls->section.faulty)
        mistakes_add(decoder->mistakes, tls->section.position,
                     "tls needs certificates, or self_signed: true");
}

static const struct key tls_keys[] = {
    SECTION_KEY("certificates", &certificate_schema, struct listener_tls_config, certificates,
                "What the listener presents to clients", .shape = KEY_LIST),
    VALUE_KEY("self_signed", &value_bool, struct listener_tls_config, self_signed,
              "Make a certificate at start instead, for trying things out", .fallback = "false"),
    {0},
};

static const struct schema tls_schema = {sizeof(struct listener_tls_config), tls_keys,
                                         .check = check_tls};

static const struct key timeout_keys[] = {
    VALUE_KEY("handshake", &value_timeout, struct listener_timeouts, handshake_ns,
              "For the whole TLS handshake", .fallback = "10s"),
    VALUE_KEY("head", &value_timeout, struct listener_timeouts, head_ns,
              "For the whole head of a request", .fallback = "30s"),
    VALUE_KEY("keepalive", &value_timeout, struct listener_timeouts, keepalive_ns,
              "Between one request and the next", .fallback = "75s"),
    {0},
};

static const struct schema timeouts_schema = {sizeof(struct listener_timeouts),
                                              .keys = timeout_keys};

static void check_listener(struct decoder *decoder, void *settings)
{
    struct listener_config *listener = settings;
    if (!GIVEN(listener, tls) && GIVEN(&listener->timeouts, handshake_ns))
        mistakes_add(decoder->mistakes, POSITION_OF(&listener->timeouts, handshake_ns),
                     "handshake has no effect on a listener without tls");
}

static const struct key listener_keys[] = {
    VALUE_KEY("address", &value_listen, struct listener_config, address, "Where to listen",
              .required = true),
    VALUE_KEY("name", &value_name, struct listener_config, name,
              "For `match.listener`; by default `listener-1`, `listener-2` and so on"),
    SECTION_KEY("tls", &tls_schema, struct listener_config, tls, "Serve HTTPS"),
    VALUE_KEY("protocol", VALUE_CHOICE("auto", "http1", "h2"), struct listener_config, protocol,
              "What clients may speak; `auto` is both, by ALPN or by their first bytes",
              .fallback = "auto"),
    VALUE_KEY("half_close", &value_bool, struct listener_config, half_close,
              "Still answer a client that has sent FIN, instead of cancelling its request",
              .fallback = "false"),
    SECTION_KEY("timeouts", &timeouts_schema, struct listener_config, timeouts,
                "How long a client may take"),
    {0},
};

const struct schema listener_schema = {sizeof(struct listener_config), listener_keys,
                                       .shorthand = true, .check = check_listener};
