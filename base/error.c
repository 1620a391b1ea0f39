#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

const char *error_text(int error)
{
    switch (-error) {
    case ETIME:
        return "Timed out";
    case ETIMEDOUT:
        return "The deadline passed";
    case ERROR_CLOSED:
        return "The connection was closed";
    case ERROR_TRUNCATED:
        return "The connection was closed in the middle of a message";
    case ERROR_MALFORMED:
        return "Malformed HTTP";
    case ERROR_HEAD_TOO_LARGE:
        return "The header section is too large";
    case ERROR_HTTP_VERSION:
        return "Unsupported HTTP version";
    case ERROR_TRANSFER_CODING:
        return "Unsupported transfer coding";
    case ERROR_NO_H2:
        return "The server does not speak HTTP/2";
    case ERROR_STREAM_RESET:
        return "The stream was reset";
    case ERROR_REFUSED:
        return "The stream was refused";
    case ERROR_GOING_AWAY:
        return "The server is going away";
    case ERROR_TLS:
    case ERROR_TLS_PROTOCOL:
        return "TLS failed";
    case ERROR_TLS_CERTIFICATE:
        return "The certificate was not accepted";
    case ERROR_DNS:
        return "The name does not resolve";
    case ERROR_NO_PORTS:
        return "Out of local ports (net.ipv4.ip_local_port_range)";
    case EMFILE:
        return "Too many open files: out of descriptors (ulimit -n)";
    default:
        return strerror(-error);
    }
}

bool error_is_shortage(int error)
{
    return error == -ENOMEM || error == -ENOBUFS || error == -EMFILE || error == -ENFILE ||
           error == -ERROR_NO_PORTS;
}

PER_THREAD_ACCESSOR int last_error(void)
{
    return errno > 0 ? -errno : -EIO;
}

int problem_set(struct problem *problem, int error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem->text, sizeof problem->text, format, arguments);
    va_end(arguments);
    return error;
}
