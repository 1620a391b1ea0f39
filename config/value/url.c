#include "config/value/url.h"

#include "base/strings/percent.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <sys/un.h>

static int refuse(struct problem *problem, struct slice text, const char *reason)
{
    text = slice_first(text, 200);
    return problem_set(problem, -EINVAL, "\"%.*s\" %s", SLICE_FORMAT(text), reason);
}

/* The index of the first byte that is one of `bytes`, or the size. */
static size_t find_any(struct slice text, const char *bytes)
{
    size_t at = 0;
    while (at < text.size && !(text.data[at] && strchr(bytes, text.data[at])))
        at++;
    return at;
}

static bool contains_any(struct slice text, const char *bytes)
{
    return find_any(text, bytes) < text.size;
}

static bool is_number(struct slice text)
{
    uint64_t number;
    return slice_to_number(text, &number);
}

static bool is_host_name(const char *host)
{
    if (!*host || host[strspn(host, "abcdefghijklmnopqrstuvwxyz0123456789-_.")])
        return false;
    for (struct slice rest = slice_of(host); rest.size;) {
        struct slice label = slice_split(&rest, '.');
        if (!label.size || label.size > 63 || label.data[0] == '-')
            return false;
    }
    return true;
}

/* Sets the kind from the host. Returns NULL, or why it has none. */
static const char *classify(struct location *location)
{
    char *host = location->host;
    struct in6_addr address;
    if (location->kind == HOST_IPV6) {
        if (inet_pton(AF_INET6, host, &address) != 1)
            return "is not an IPv6 address";
        inet_ntop(AF_INET6, &address, host, HOST_SIZE);
    } else if (*host && !host[strspn(host, "0123456789.")]) {
        if (inet_pton(AF_INET, host, &address) != 1)
            return "is not an IPv4 address";
        location->kind = HOST_IPV4;
    } else if (strcmp(host, "localhost") == 0) {
        location->kind = HOST_LOCALHOST;
    } else if (!is_host_name(host)) {
        return "is not a host name: those have ASCII letters, digits, hyphens and dots";
    }
    return NULL;
}

int location_parse_host(struct slice text, struct location *location, struct problem *problem)
{
    bool bracketed = text.size > 1 && text.data[0] == '[' && text.data[text.size - 1] == ']';
    struct slice host = bracketed ? (struct slice){text.data + 1, text.size - 2} : text;
    if (host.size >= HOST_SIZE || (host.size && memchr(host.data, '\0', host.size)))
        return refuse(problem, text, "is not a host name");
    bool two_colons = contains_any(slice_after(host, find_any(host, ":") + 1), ":");
    if (!bracketed && !two_colons && contains_any(host, ":/"))
        return refuse(problem, text, "must be a host alone, with no scheme, port or path");

    *location = (struct location){.kind = bracketed || two_colons ? HOST_IPV6 : HOST_NAME};
    for (size_t i = 0; i < host.size; i++)
        location->host[i] = ascii_lower(host.data[i]);
    const char *reason = classify(location);
    return reason ? refuse(problem, text, reason) : 0;
}

static int parse_port(struct slice text, uint16_t *port, struct problem *problem)
{
    uint64_t number;
    if (!slice_to_number(text, &number) || number > UINT16_MAX)
        return refuse(problem, text, "is not a port: that is a number up to 65535");
    *port = (uint16_t)number;
    return 0;
}

/* [HOST]:PORT. With a `usual_port`, the colon and the port may be left out. */
static int parse_authority(struct slice text, uint16_t usual_port, struct location *location,
                           struct problem *problem)
{
    size_t bracket = slice_starts_with(text, SLICE("[")) ? find_any(text, "]") : 0;
    if (bracket && bracket == text.size)
        return refuse(problem, text, "lacks its closing bracket");
    size_t colon = bracket + find_any(slice_after(text, bracket), ":");
    struct slice port = slice_after(text, colon + 1);
    if (contains_any(port, ":"))
        return refuse(problem, text, "has too many colons: write IPv6 as in [::1]:8080");
    if (!port.size && !usual_port)
        return refuse(problem, text, "has no port: write HOST:PORT");

    *location = (struct location){.kind = HOST_ANY};
    if (colon)
        TRY(location_parse_host(slice_first(text, colon), location, problem));
    location->port = usual_port;
    return port.size ? parse_port(port, &location->port, problem) : 0;
}

static int parse_socket_path(struct slice text, struct location *location, struct problem *problem)
{
    struct slice path = slice_after(text, strlen(UNIX_PREFIX));
    size_t limit = sizeof(struct sockaddr_un) - offsetof(struct sockaddr_un, sun_path) - 1;
    if (!path.size)
        return refuse(problem, text, "has no path: write it as in unix:/run/weft.sock");
    if (path.size > limit)
        return problem_set(problem, -EINVAL,
                           "\"%.*s\" is too long: the path of a socket has at most %zu bytes",
                           SLICE_FORMAT(slice_first(text, 200)), limit);
    *location = (struct location){.kind = HOST_UNIX};
    slice_put(location->host, path);
    return 0;
}

int location_parse_listen(struct slice text, struct location *location, struct problem *problem)
{
    if (slice_starts_with(text, SLICE(UNIX_PREFIX)))
        return parse_socket_path(text, location, problem);
    if (contains_any(text, "/"))
        return refuse(problem, text, "must be HOST:PORT, with no scheme or path");
    if (!is_number(text))
        return parse_authority(text, 0, location, problem);
    *location = (struct location){.kind = HOST_IPV4, .host = "127.0.0.1"};
    return parse_port(text, &location->port, problem);
}

static bool covers(const struct location *wide, const struct location *other)
{
    if (wide->kind == HOST_ANY || strcmp(wide->host, other->host) == 0)
        return true;
    if (wide->kind == HOST_LOCALHOST)
        return strcmp(other->host, "127.0.0.1") == 0 || strcmp(other->host, "::1") == 0;
    bool wildcard = strcmp(wide->host, "0.0.0.0") == 0 || strcmp(wide->host, "::") == 0;
    return wildcard && (other->kind == wide->kind || other->kind == HOST_LOCALHOST);
}

bool location_overlaps(const struct location *a, const struct location *b)
{
    if (a->kind == HOST_UNIX && b->kind == HOST_UNIX)
        return strcmp(a->host, b->host) == 0;
    return a->port && a->port == b->port && (covers(a, b) || covers(b, a));
}

struct location_text location_format(const struct location *location)
{
    struct location_text result;
    if (location->kind == HOST_UNIX)
        snprintf(result.text, sizeof result.text, UNIX_PREFIX "%s", location->host);
    else
        snprintf(result.text, sizeof result.text, location->kind == HOST_IPV6 ? "[%s]:%u" : "%s:%u",
                 location->host, location->port);
    return result;
}

static bool has_scheme(struct slice text)
{
    return slice_starts_with(slice_after(text, find_any(text, ":/?#")), SLICE("://"));
}

static int take_scheme(struct slice *rest, enum url_scheme *scheme, struct problem *problem)
{
    *scheme = URL_HTTP;
    if (!has_scheme(*rest))
        return 0;
    struct slice name = slice_split(rest, ':');
    *rest = slice_after(*rest, strlen("//"));
    if (slice_equals_ignoring_case(name, SLICE("https")))
        *scheme = URL_HTTPS;
    else if (!slice_equals_ignoring_case(name, SLICE("http")))
        return refuse(problem, name, "is not a scheme that weft speaks: use http or https");
    return 0;
}

static int run_out(struct problem *problem)
{
    problem_set(problem, -ENOMEM, "%s", error_text(-ENOMEM));
    return -ENOMEM;
}

static int encode_target(struct slice text, struct arena *arena, struct url *url,
                         struct problem *problem)
{
    for (size_t i = 0; i < text.size; i++)
        if ((unsigned char)text.data[i] < ' ' || text.data[i] == 0x7f)
            return problem_set(problem, -EINVAL, "the URL holds a control character");
    TEXT(target);
    if (!slice_starts_with(text, SLICE("/")))
        text_add(&target, SLICE("/"));
    text_add_percent_encoded(&target, text, PERCENT_TARGET);
    url->target = target.failed ? NULL : arena_string(arena, text_slice(&target));
    return url->target ? 0 : run_out(problem);
}

int url_parse(struct slice text, struct arena *arena, struct url *url, struct problem *problem)
{
    struct slice rest = slice_first(text, find_any(text, "#"));
    TRY(take_scheme(&rest, &url->scheme, problem));
    struct slice authority = slice_first(rest, find_any(rest, "/?"));
    if (contains_any(authority, "@"))
        return problem_set(problem, -EINVAL,
                           "a URL cannot hold a user or password: use an Authorization header");
    uint16_t usual_port = url->scheme == URL_HTTPS ? 443 : 80;
    TRY(parse_authority(authority, usual_port, &url->location, problem));
    if (url->location.kind == HOST_ANY)
        return refuse(problem, text, "has no host");
    if (!url->location.port)
        return refuse(problem, text, "has port 0, which nothing can listen on");

    struct location_text host = location_format(&url->location);
    if (url->location.port == usual_port)
        *strrchr(host.text, ':') = '\0';
    url->authority = arena_string(arena, slice_of(host.text));
    if (!url->authority)
        return run_out(problem);
    return encode_target(slice_after(rest, authority.size), arena, url, problem);
}

int url_parse_server(struct slice text, struct arena *arena, struct url *url,
                     struct problem *problem)
{
    if (slice_starts_with(text, SLICE(UNIX_PREFIX))) {
        *url = (struct url){.scheme = URL_HTTP, .authority = "localhost", .target = "/"};
        return parse_socket_path(text, &url->location, problem);
    }
    struct slice port = slice_after(text, slice_starts_with(text, SLICE(":")));
    char local[sizeof "localhost:" + DECIMAL_SIZE];
    if (is_number(port)) {
        snprintf(local, sizeof local, "localhost:%.*s", SLICE_FORMAT(port));
        text = slice_of(local);
    }
    TRY(url_parse(text, arena, url, problem));
    if (strcmp(url->target, "/") != 0)
        return refuse(problem, text, "has a path: a server is only a scheme, a host and a port");
    if (has_scheme(text))
        return 0;
    /* With no scheme there is no usual port to assume. */
    return parse_authority(slice_first(text, find_any(text, "/")), 0, &url->location, problem);
}

bool location_equals(const struct location *a, const struct location *b)
{
    return a->kind == b->kind && a->port == b->port && strcmp(a->host, b->host) == 0;
}
