#include "load/model/error_kind.h"

#include "base/error.h"

#include <string.h>

static const struct error_kind_info causes[ERROR_KIND_COUNT] = {
    [ERROR_KIND_CONNECT_TIMEOUT] =
        {"connect_timeout", "timeout", "No connection was made in time",
         "A firewall may drop the packets, or the server's backlog is full."},
    [ERROR_KIND_TIMEOUT] = {"timeout", "timeout", "No whole response came within --timeout", NULL},
    [ERROR_KIND_DEADLINE] = {"deadline", "timeout", "No whole response came within --deadline",
                             NULL},
    [ERROR_KIND_REFUSED] = {"refused", "connection_refused", "The connection was refused",
                            "Is the server running, and listening on that address and port?"},
    [ERROR_KIND_RESET] = {"reset", "connection_reset",
                          "The server closed the connection without answering",
                          "It may be overloaded, or expect the other of http:// and https://."},
    [ERROR_KIND_TRUNCATED] = {"truncated", "connection_reset", "The response was cut short", NULL},
    [ERROR_KIND_STREAM_RESET] = {"stream_reset", "stream_reset", "The server reset the stream",
                                 NULL},
    [ERROR_KIND_TURNED_AWAY] = {"turned_away", "request_refused",
                                "The server turned the request away each time",
                                "It may be overloaded, or shutting down."},
    [ERROR_KIND_UNREACHABLE] = {"unreachable", "unreachable", "There is no route to the server",
                                NULL},
    [ERROR_KIND_CERTIFICATE] =
        {"certificate", "tls", "The server's certificate was not accepted",
         "Name its authority with --cacert FILE, or skip the check with -k."},
    [ERROR_KIND_TLS] = {"tls", "tls", "TLS failed",
                        "The port may speak plain http://, or want a client certificate (--cert)."},
    [ERROR_KIND_DNS] = {"dns", "dns", "The name does not resolve",
                        "Check its spelling, or give its address with --resolve."},
    [ERROR_KIND_PROTOCOL] = {"protocol", "protocol", "The response is not valid HTTP", NULL},
    [ERROR_KIND_NO_H2] = {"no_h2", "protocol", "The server does not speak HTTP/2",
                          "Leave out --h2, or try the other of http:// and https://."},
    [ERROR_KIND_GRPC] = {"grpc", "grpc", "The gRPC call failed", NULL},
    [ERROR_KIND_GRPC_PROTOCOL] = {"grpc_protocol", "protocol", "The response is not valid gRPC",
                                  NULL},
    [ERROR_KIND_UPGRADE] = {"upgrade", "upgrade", "The server did not open a WebSocket", NULL},
    [ERROR_KIND_SOCKET_CLOSED] = {"socket_closed", "socket_closed", "The WebSocket was closed",
                                  NULL},
    [ERROR_KIND_WEBSOCKET_PROTOCOL] = {"websocket_protocol", "protocol",
                                       "The server broke the WebSocket protocol", NULL},
    [ERROR_KIND_TOO_LARGE] = {"too_large", "too_large", "A message or an event was too large",
                              NULL},
    [ERROR_KIND_VERIFY] = {"verify", "verify", "The response was not as expected", NULL},
    [ERROR_KIND_DECODING] = {"decoding", "verify", "The body could not be decoded", NULL},
    [ERROR_KIND_POLL_TIMEOUT] = {"poll_timeout", "poll_timeout",
                                 "A poll ran out of time before its condition held", NULL},
    [ERROR_KIND_TEMPLATE] = {"template", "template", "A value could not go into the request", NULL},
    [ERROR_KIND_REDIRECT] = {"redirect", "redirect", "A redirect could not be followed",
                             "weft connects only to the target, and to a workload's targets."},
    [ERROR_KIND_BODY_FILE] =
        {"body_file", "body_file", "A file could not be read to its end",
         "Large files are read for each request: leave them alone during a run."},
    [ERROR_KIND_DESCRIPTORS] = {"descriptors", "out_of_descriptors",
                                "weft ran out of file descriptors",
                                "Raise the limit (ulimit -n), or lower -c."},
    [ERROR_KIND_PORTS] =
        {"ports", "out_of_ports", "This machine has no local port or address to connect from",
         "Keep connections alive, widen net.ipv4.ip_local_port_range, or give --source."},
    [ERROR_KIND_MEMORY] = {"memory", "out_of_memory", "weft ran out of memory", "Lower -c."},
    [ERROR_KIND_OTHER] = {"other", "other", "The attempt failed", NULL},
};

const struct error_kind_info *error_kind_info(enum error_kind cause)
{
    return &causes[cause];
}

enum error_kind error_kind_named(const char *name)
{
    for (enum error_kind cause = ERROR_KIND_NONE + 1; cause < ERROR_KIND_COUNT; cause++)
        if (strcmp(name, causes[cause].name) == 0)
            return cause;
    return ERROR_KIND_OTHER;
}

enum error_kind error_kind_of(int error)
{
    static const struct {
        enum error_kind cause;
        int codes[6];
    } rows[] = {
        {ERROR_KIND_TIMEOUT, {ETIME, ETIMEDOUT}},
        {ERROR_KIND_REFUSED, {ECONNREFUSED}},
        {ERROR_KIND_RESET, {ECONNRESET, ECONNABORTED, EPIPE, ERROR_CLOSED}},
        {ERROR_KIND_NO_H2, {ERROR_NO_H2}},
        {ERROR_KIND_TRUNCATED, {ERROR_TRUNCATED}},
        {ERROR_KIND_STREAM_RESET, {ERROR_STREAM_RESET}},
        {ERROR_KIND_TURNED_AWAY, {ERROR_REFUSED, ERROR_GOING_AWAY}},
        {ERROR_KIND_UNREACHABLE, {ENETUNREACH, EHOSTUNREACH, ENETDOWN, EHOSTDOWN, EAFNOSUPPORT}},
        {ERROR_KIND_CERTIFICATE, {ERROR_TLS_CERTIFICATE}},
        {ERROR_KIND_TLS, {ERROR_TLS}},
        {ERROR_KIND_DNS, {ERROR_DNS}},
        {ERROR_KIND_PROTOCOL,
         {ERROR_MALFORMED, ERROR_HEAD_TOO_LARGE, ERROR_HTTP_VERSION, ERROR_TRANSFER_CODING}},
        {ERROR_KIND_DESCRIPTORS, {EMFILE, ENFILE}},
        {ERROR_KIND_PORTS, {ERROR_NO_PORTS}},
        {ERROR_KIND_MEMORY, {ENOMEM, ENOBUFS}},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        for (const int *code = rows[i].codes; *code; code++)
            if (*code == -error)
                return rows[i].cause;
    return ERROR_KIND_OTHER;
}
