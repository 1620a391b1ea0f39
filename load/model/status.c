#include "load/model/status.h"

#include "http/grpc.h"

#include <stdio.h>

enum { GRPC_UNKNOWN_CODE = 2, LEAST_CLOSE_CODE = 1000 };

#define HTTP_CLASS_PREFIX "status_"

unsigned status_of_grpc(uint64_t code)
{
    return STATUS_GRPC + (code < STATUS_CLOSE - STATUS_GRPC ? (unsigned)code : GRPC_UNKNOWN_CODE);
}

unsigned status_of_close(unsigned code)
{
    unsigned offset = code - LEAST_CLOSE_CODE;
    return offset < STATUS_CLOSE_OTHER - STATUS_CLOSE ? STATUS_CLOSE + offset : STATUS_CLOSE_OTHER;
}

bool status_is_transient(unsigned status)
{
    return status_is_http(status) ? status >= 500 : status == status_of_grpc(GRPC_UNAVAILABLE);
}

static struct status_text spell(unsigned status, const char *http_prefix)
{
    struct status_text made = {"close_other"};
    if (status_is_http(status))
        (void)snprintf(made.text, sizeof made.text, "%s%u", http_prefix, status);
    else if (status_is_grpc(status))
        (void)snprintf(made.text, sizeof made.text, "grpc_%s",
                       grpc_code_name(status - STATUS_GRPC));
    else if (status < STATUS_CLOSE_OTHER)
        (void)snprintf(made.text, sizeof made.text, "close_%u",
                       LEAST_CLOSE_CODE + status - STATUS_CLOSE);
    for (char *at = made.text; *at; at++)
        *at = ascii_lower(*at);
    return made;
}

struct status_text status_name(unsigned status)
{
    return spell(status, "");
}

struct status_text status_class(unsigned status)
{
    return spell(status, HTTP_CLASS_PREFIX);
}

static bool parse(struct slice name, struct slice http_prefix, unsigned *status)
{
    uint64_t number;
    if (slice_starts_with(name, http_prefix) &&
        slice_to_number(slice_after(name, http_prefix.size), &number)) {
        *status = (unsigned)number;
        return number < STATUS_GRPC;
    }
    for (*status = STATUS_GRPC; *status < STATUS_LIMIT; ++*status)
        if (slice_equals(name, slice_of(status_name(*status).text)))
            return true;
    return false;
}

bool status_parse_name(struct slice name, unsigned *status)
{
    return parse(name, SLICE(""), status);
}

bool status_parse_class(struct slice name, unsigned *status)
{
    return parse(name, SLICE(HTTP_CLASS_PREFIX), status);
}
