/* The keys of a listener. */
#include "config/server_schema.h"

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
    SECTION_KEY("tls", &listener_tls_schema, struct listener_config, tls, "Serve HTTPS"),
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
