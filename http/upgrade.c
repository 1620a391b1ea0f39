#include "http/upgrade.h"

#include "base/strings/token.h"

bool upgrade_is_protocol(struct slice text)
{
    struct slice version = text, name = slice_split(&version, '/');
    return is_token(name) && (name.size == text.size || is_token(version));
}

bool upgrade_covers(struct slice pattern, struct slice protocol)
{
    return slice_equals_ignoring_case(pattern, protocol) ||
           slice_equals_ignoring_case(pattern, slice_split(&protocol, '/'));
}

/* The drafts of HTTP/2 had names such as h2c-14. */
bool upgrade_carries_http(struct slice protocol)
{
    struct slice name = slice_split(&protocol, '/'), stem = slice_split(&name, '-');
    return slice_equals_ignoring_case(stem, SLICE("h2c")) ||
           slice_equals_ignoring_case(stem, SLICE("h2")) ||
           (name.size == 0 && (slice_equals_ignoring_case(stem, SLICE("HTTP")) ||
                               slice_equals_ignoring_case(stem, SLICE("TLS"))));
}
