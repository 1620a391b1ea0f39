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
              "For the whole TLS handshake, or for the ClientHello that `tcp.by_name` reads",
              .fallback = "10s"),
    VALUE_KEY("head", &value_timeout, struct listener_timeouts, head_ns,
              "For the whole head of a request", .fallback = "30s"),
    VALUE_KEY("keepalive", &value_timeout, struct listener_timeouts, keepalive_ns,
              "Between one request and the next", .fallback = "75s"),
    VALUE_KEY("connect", &value_timeout, struct listener_timeouts, connect_ns,
              "With `tcp`: to connect to a server", .fallback = "5s"),
    VALUE_KEY("idle", &value_timeout, struct listener_timeouts, idle_ns,
              "With `tcp`: the longest silence on a connection", .fallback = "24h"),
    {0},
};

static const struct schema timeouts_schema = {sizeof(struct listener_timeouts),
                                              .keys = timeout_keys};

static void check_tcp_keys(struct decoder *decoder, const struct listener_config *listener)
{
    const struct listener_timeouts *timeouts = &listener->timeouts;
    const struct {
        const char *name;
        const struct section *section;
        const void *member;
        bool is_for_tcp;
    } keys[] = {
        {"protocol", &listener->section, &listener->protocol, false},
        {"half_close", &listener->section, &listener->half_close, false},
        {"head", &timeouts->section, &timeouts->head_ns, false},
        {"keepalive", &timeouts->section, &timeouts->keepalive_ns, false},
        {"connect", &timeouts->section, &timeouts->connect_ns, true},
        {"idle", &timeouts->section, &timeouts->idle_ns, true},
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (section_given(keys[i].section, keys[i].member) &&
            keys[i].is_for_tcp != GIVEN(listener, tcp))
            diagnostics_error(decoder->diagnostics,
                              section_position(keys[i].section, keys[i].member),
                              "%s has no effect on a listener %s tcp", keys[i].name,
                              keys[i].is_for_tcp ? "without" : "with");
}

/* NULL if there is none. */
static const char *find_obstacle_to_http3(const struct listener_config *listener)
{
#ifndef WEFT_HTTP3
    return "is not in this build of weft, which was made without ngtcp2 and nghttp3";
#endif
    if (GIVEN(listener, tcp))
        return "cannot go with tcp";
    if (!GIVEN(listener, tls))
        return "needs tls";
    if (listener->address.kind == HOST_UNIX)
        return "needs a UDP port, which a unix: address does not have";
    return NULL;
}

static void check_listener(struct decoder *decoder, void *settings)
{
    struct listener_config *listener = settings;
    check_tcp_keys(decoder, listener);
    const char *obstacle = listener->http3 ? find_obstacle_to_http3(listener) : NULL;
    if (obstacle)
        diagnostics_error(decoder->diagnostics, POSITION_OF(listener, http3), "http3 %s", obstacle);
    if (!GIVEN(listener, tls) && !GIVEN(&listener->tcp, names) &&
        GIVEN(&listener->timeouts, handshake_ns))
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
    SECTION_KEY("tls", &listener_tls_schema, struct listener_config, tls,
                "Serve HTTPS, or with `tcp`, end TLS"),
    VALUE_KEY("protocol", VALUE_CHOICE("auto", "http1", "h2"), struct listener_config, protocol,
              "What clients may speak; `auto` is both, by ALPN or by their first bytes",
              .fallback = "auto"),
    VALUE_KEY("http3", &value_bool, struct listener_config, http3,
              "Also serve HTTP/3, on the same port over UDP; needs `tls`", .fallback = "false"),
    SECTION_KEY("tcp", &tcp_schema, struct listener_config, tcp,
                "Relay each connection to an upstream, instead of serving HTTP"),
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
