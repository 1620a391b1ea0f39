#include "load/model/error_kind.h"

#include "base/error.h"

#include <string.h>

static const struct cause_info causes[CAUSE_COUNT] = {
    [CAUSE_CONNECT_TIMEOUT] = {"connect_timeout", "timeout", "No connection was made in time",
                               "A firewall may drop the packets, or the server's backlog is full."},
    [CAUSE_TIMEOUT] = {"timeout", "timeout", "No whole response came within --timeout", NULL},
    [CAUSE_DEADLINE] = {"deadline", "timeout", "No whole response came within --deadline", NULL},
    [CAUSE_REFUSED] = {"refused", "connection_refused", "The connection was refused",
                       "Is the server running, and listening on that address and port?"},
    [CAUSE_RESET] = {"reset", "connection_reset",
                     "The server closed the connection without answering",
                     "It may be overloaded, or expect the other of http:// and https://."},
    [CAUSE_TRUNCATED] = {"truncated", "connection_reset", "The response was cut short", NULL},
    [CAUSE_STREAM_RESET] = {"stream_reset", "stream_reset", "The server reset the stream", NULL},
    [CAUSE_TURNED_AWAY] = {"turned_away", "request_refused",
                           "The server turned the request away each time",
                           "It may be overloaded, or shutting down."},
    [CAUSE_UNREACHABLE] = {"unreachable", "unreachable", "There is no route to the server", NULL},
    [CAUSE_CERTIFICATE] = {"certificate", "tls", "The server's certificate was not accepted",
                           "Name its authority with --cacert FILE, or skip the check with -k."},
    [CAUSE_TLS] = {"tls", "tls", "TLS failed",
                   "The port may speak plain http://, or want a client certificate (--cert)."},
    [CAUSE_DNS] = {"dns", "dns", "The name does not resolve",
                   "Check its spelling, or give its address with --resolve."},
    [CAUSE_PROTOCOL] = {"protocol", "protocol", "The response is not valid HTTP", NULL},
    [CAUSE_NO_H2] = {"no_h2", "protocol", "The server does not speak HTTP/2",
                     "Leave out --h2, or try the other of http:// and https://."},
    [CAUSE_GRPC] = {"grpc", "grpc", "The gRPC call failed", NULL},
    [CAUSE_VERIFY] = {"verify", "verify", "The response was not as expected", NULL},
    [CAUSE_DECODING] = {"decoding", "verify", "The body could not be decoded", NULL},
    [CAUSE_POLL_TIMEOUT] = {"poll_timeout", "poll_timeout",
                            "A poll ran out of time before its condition held", NULL},
    [CAUSE_TEMPLATE] = {"template", "template", "A value could not go into the request", NULL},
    [CAUSE_DESCRIPTORS] = {"descriptors", "out_of_descriptors", "weft ran out of file descriptors",
                           "Raise the limit (ulimit -n), or lower -c."},
    [CAUSE_PORTS] = {"ports", "out_of_ports",
                     "This machine has no local port or address to connect from",
                     "Keep connections alive, or widen net.ipv4.ip_local_port_range."},
    [CAUSE_MEMORY] = {"memory", "out_of_memory", "weft ran out of memory", "Lower -c."},
    [CAUSE_OTHER] = {"other", "other", "The attempt failed", NULL},
};

const struct cause_info *cause_info(enum cause cause)
{
    return &causes[cause];
}

enum cause cause_named(const char *name)
{
    for (enum cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++)
        if (strcmp(name, causes[cause].name) == 0)
            return cause;
    return CAUSE_OTHER;
}

enum cause cause_of(int error)
{
    static const struct {
        enum cause cause;
        int codes[6];
    } rows[] = {
        {CAUSE_TIMEOUT, {ETIME, ETIMEDOUT}},
        {CAUSE_REFUSED, {ECONNREFUSED}},
        {CAUSE_RESET, {ECONNRESET, ECONNABORTED, EPIPE, ERROR_CLOSED}},
        {CAUSE_NO_H2, {ERROR_NO_H2}},
        {CAUSE_TRUNCATED, {ERROR_TRUNCATED}},
        {CAUSE_STREAM_RESET, {ERROR_STREAM_RESET}},
        {CAUSE_TURNED_AWAY, {ERROR_REFUSED, ERROR_GOING_AWAY}},
        {CAUSE_UNREACHABLE, {ENETUNREACH, EHOSTUNREACH, ENETDOWN, EHOSTDOWN, EAFNOSUPPORT}},
        {CAUSE_CERTIFICATE, {ERROR_TLS_CERTIFICATE}},
        {CAUSE_TLS, {ERROR_TLS}},
        {CAUSE_DNS, {ERROR_DNS}},
        {CAUSE_PROTOCOL,
         {ERROR_MALFORMED, ERROR_HEAD_TOO_LARGE, ERROR_HTTP_VERSION, ERROR_TRANSFER_CODING}},
        {CAUSE_DESCRIPTORS, {EMFILE, ENFILE}},
        {CAUSE_PORTS, {ERROR_NO_PORTS}},
        {CAUSE_MEMORY, {ENOMEM, ENOBUFS}},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        for (const int *code = rows[i].codes; *code; code++)
            if (*code == -error)
                return rows[i].cause;
    return CAUSE_OTHER;
}
