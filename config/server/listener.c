/* The keys of a listener. */
#include "config/server/server_internal.h"

#include <stdlib.h>

static VALUE_PARSER(parse_mode)
{
    const char *digits = source->text + (strncmp(source->text, "0o", 2) == 0 ? 2 : 0);
    unsigned long mode = strtoul(digits, NULL, 8);
    if (digits[strspn(digits, "01234567")] || mode == 0 || mode > 0777)
        return value_refuse(source, "is not a mode: write it in octal, as in 0660");
    *(unsigned *)into = (unsigned)mode;
    return 0;
}

static const struct value_type value_mode = {"octal number", sizeof(unsigned), .parse = parse_mode};

static const struct key timeout_keys[] = {
    VALUE_KEY("proxy_protocol", &value_timeout, struct listener_timeouts, proxy_protocol_ns,
              "For the PROXY header", .fallback = "5s"),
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
        diagnostics_error(decoder->diagnostics, POSITION_OF(&listener->timeouts, handshake_ns),
                          "handshake has no effect on a listener without tls");
    if (!GIVEN(listener, proxy_protocol) && GIVEN(&listener->timeouts, proxy_protocol_ns))
        diagnostics_error(decoder->diagnostics, POSITION_OF(&listener->timeouts, proxy_protocol_ns),
                          "this timeout has no effect on a listener without proxy_protocol: true");
    if (GIVEN(listener, mode) && listener->address.kind != HOST_UNIX && !listener->section.faulty)
        diagnostics_error(decoder->diagnostics, POSITION_OF(listener, mode),
                          "mode has no effect, since the address does not start with unix:");
}

static const struct key listener_keys[] = {
    VALUE_KEY("address", &value_listen, struct listener_config, address,
              "Where to listen: `HOST:PORT` or `unix:PATH`", .required = true),
    VALUE_KEY("name", &value_name, struct listener_config, name,
              "For `match.listener`; by default `listener-1`, `listener-2` and so on"),
    SECTION_KEY("tls", &listener_tls_schema, struct listener_config, tls, "Serve HTTPS"),
    VALUE_KEY("protocol", VALUE_CHOICE("auto", "http1", "h2"), struct listener_config, protocol,
              "What clients may speak; `auto` is both, by ALPN or by their first bytes",
              .fallback = "auto"),
    VALUE_KEY("mode", &value_mode, struct listener_config, mode,
              "The permissions of a `unix:` socket; by default the umask decides"),
    VALUE_KEY("proxy_protocol", &value_bool, struct listener_config, proxy_protocol,
              "Every connection starts with a PROXY header, of version 1 or 2",
              .fallback = "false"),
    VALUE_KEY("half_close", &value_bool, struct listener_config, half_close,
              "Still answer a client that has sent FIN, instead of cancelling its request",
              .fallback = "false"),
    VALUE_KEY("max_connections", VALUE_MAX_CONNECTIONS, struct listener_config, max_connections,
              "With this many open, new clients wait; by default there is no cap"),
    SECTION_KEY("timeouts", &timeouts_schema, struct listener_config, timeouts,
                "How long a client may take"),
    {0},
};

const struct schema listener_schema = {sizeof(struct listener_config), listener_keys,
                                       .shorthand = true, .check = check_listener};
