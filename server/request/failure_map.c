#include "server/request/failure_map.h"

#include "base/error.h"

enum failure failure_of_request(int error)
{
    switch (-error) {
    case ERROR_MALFORMED:
        return FAILURE_BAD_REQUEST;
    case ERROR_HEAD_TOO_LARGE:
        return FAILURE_HEAD_TOO_LARGE;
    case ENAMETOOLONG:
        return FAILURE_TARGET_TOO_LONG;
    case ERROR_HTTP_VERSION:
        return FAILURE_HTTP_VERSION;
    case ERROR_TRANSFER_CODING:
    case ENOTSUP:
        return FAILURE_NOT_IMPLEMENTED;
    case ETIME:
        return FAILURE_REQUEST_TIMEOUT;
    default:
        return error_is_shortage(error) ? FAILURE_INTERNAL : FAILURE_CLIENT_CLOSED;
    }
}

enum failure failure_of_connecting(int error)
{
    switch (-error) {
    case ERROR_DNS:
        return FAILURE_DNS;
    case ECONNREFUSED:
        return FAILURE_CONNECTION_REFUSED;
    case ETIME:
        return FAILURE_CONNECTION_TIMEOUT;
    case ERROR_NO_H2:
        return FAILURE_PROTOCOL;
    case ERROR_REFUSED:
    case ECONNRESET:
    case ECONNABORTED:
    case EPIPE:
        return FAILURE_CONNECTION_TERMINATED;
    case ENETUNREACH:
    case EHOSTUNREACH:
    case EAFNOSUPPORT:
    case EACCES:
    case EPERM:
        return FAILURE_UNROUTABLE;
    case ERROR_TLS:
        return FAILURE_TLS_PROTOCOL;
    case ERROR_TLS_CERTIFICATE:
        return FAILURE_TLS_CERTIFICATE;
    default:
        return FAILURE_INTERNAL;
    }
}

enum failure failure_of_response_head(int error)
{
    switch (-error) {
    case ETIME:
        return FAILURE_RESPONSE_TIMEOUT;
    case ERROR_TRUNCATED:
        return FAILURE_RESPONSE_INCOMPLETE;
    case ERROR_MALFORMED:
    case ERROR_HTTP_VERSION:
        return FAILURE_PROTOCOL;
    case ERROR_HEAD_TOO_LARGE:
        return FAILURE_RESPONSE_HEAD_TOO_LARGE;
    case ERROR_TRANSFER_CODING:
        return FAILURE_RESPONSE_CODING;
    case ERROR_TLS:
        return FAILURE_TLS_PROTOCOL;
    default:
        return error_is_shortage(error) ? FAILURE_INTERNAL : FAILURE_CONNECTION_TERMINATED;
    }
}

enum failure failure_of_response_body(int error)
{
    enum failure failure = failure_of_response_head(error);
    if (failure == FAILURE_RESPONSE_TIMEOUT)
        return FAILURE_READ_TIMEOUT;
    return failure == FAILURE_CONNECTION_TERMINATED ? FAILURE_RESPONSE_INCOMPLETE : failure;
}
