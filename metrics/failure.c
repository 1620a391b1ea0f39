#include "metrics/failure.h"

#include <stddef.h>

static const struct failure_info failures[FAILURE_COUNT] = {
    [FAILURE_NONE] = {"none", NULL, 0, "No failure"},
    [FAILURE_BAD_REQUEST] = {"http_request_error", NULL, 400, "The request is malformed"},
    [FAILURE_REQUEST_TIMEOUT] = {"request_timeout", "http_request_error", 408,
                                 "The request took too long to arrive"},
    [FAILURE_HEAD_TOO_LARGE] = {"request_head_too_large", "http_request_error", 431,
                                "The request's header section is too large"},
    [FAILURE_NOT_IMPLEMENTED] = {"not_implemented", "http_request_error", 501,
                                 "The request needs a feature that weft does not have"},
    [FAILURE_HTTP_VERSION] = {"http_version", "http_request_error", 505,
                              "The request's HTTP version is not supported"},
    [FAILURE_NO_ROUTE] = {"destination_not_found", NULL, 404, "No route matches the request"},
    [FAILURE_CLIENT_CLOSED] = {"client_closed", NULL, 499, "The client left"},
    [FAILURE_CLIENT_STALLED] = {"client_stalled", NULL, 499,
                                "The client stopped reading the response"},
    [FAILURE_CLIENT_DEADLINE] = {"client_deadline", "http_response_timeout", 504,
                                 "The deadline that the client set has passed"},
    [FAILURE_DEADLINE] = {"deadline", "http_response_timeout", 504,
                          "The route's deadline has passed"},
    [FAILURE_CANCELLED] = {"cancelled", "proxy_internal_response", 503,
                           "weft cancelled the request"},
    [FAILURE_DNS] = {"dns_error", NULL, 502, "The upstream's name does not resolve"},
    [FAILURE_UNROUTABLE] = {"destination_ip_unroutable", NULL, 502,
                            "There is no network route to the upstream"},
    [FAILURE_CONNECTION_REFUSED] = {"connection_refused", NULL, 502,
                                    "The upstream refused the connection"},
    [FAILURE_CONNECTION_TIMEOUT] = {"connection_timeout", NULL, 504,
                                    "Connecting to the upstream took too long"},
    [FAILURE_CONNECTION_TERMINATED] = {"connection_terminated", NULL, 502,
                                       "The upstream closed the connection without answering"},
    [FAILURE_READ_TIMEOUT] = {"connection_read_timeout", NULL, 504,
                              "The upstream paused too long in its response's body"},
    [FAILURE_WRITE_TIMEOUT] = {"connection_write_timeout", NULL, 504,
                               "The upstream stopped reading the request"},
    [FAILURE_TLS_PROTOCOL] = {"tls_protocol_error", NULL, 502, "TLS with the upstream failed"},
    [FAILURE_TLS_CERTIFICATE] = {"tls_certificate_error", NULL, 502,
                                 "The upstream's certificate was not accepted"},
    [FAILURE_RESPONSE_TIMEOUT] = {"http_response_timeout", NULL, 504,
                                  "The upstream took too long to answer"},
    [FAILURE_RESPONSE_INCOMPLETE] = {"http_response_incomplete", NULL, 502,
                                     "The upstream's response was cut short"},
    [FAILURE_RESPONSE_HEAD_TOO_LARGE] = {"http_response_header_section_size", NULL, 502,
                                         "The upstream's header section is too large"},
    [FAILURE_RESPONSE_CODING] = {"http_response_transfer_coding", NULL, 502,
                                 "The upstream used an unsupported transfer coding"},
    [FAILURE_PROTOCOL] = {"http_protocol_error", NULL, 502, "The upstream's response is malformed"},
    [FAILURE_INTERNAL] = {"proxy_internal_error", NULL, 500, "weft ran out of a resource"},
};

const struct failure_info *failure_info(enum failure failure)
{
    return &failures[failure];
}
