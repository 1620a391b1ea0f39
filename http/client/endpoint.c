#include "http/client/endpoint.h"

#include "net/socket_open.h"
#include "tls/stream.h"

#define AVOIDANCE_NS (10 * SECOND)

/* A server on a Unix socket that is not running has often taken its file, or its folder, along. */
static bool is_missing_socket(int error)
{
    return error == -ENOENT || error == -ENOTDIR;
}

/* An address that failed lately loses its turn, so that the others share its connections evenly. */
static unsigned first_address(const struct http_endpoint *endpoint)
{
    struct address_rotation *rotation = endpoint->rotation;
    unsigned count = endpoint->addresses.count, usable[ADDRESS_LIST_LIMIT], usable_count = 0;
    if (!rotation || count < 2)
        return 0;
    for (unsigned i = 0; i < count; i++)
        if (rotation->avoid_until_ns[i] <= fiber_now())
            usable[usable_count++] = i;
    unsigned turn = atomic_fetch_add(&rotation->turn, 1);
    return usable_count ? usable[turn % usable_count] : turn % count;
}

static int try_address(const struct http_endpoint *endpoint, unsigned index,
                       http_connect_function *connect, void *context, uint64_t until_ns)
{
    const struct address *address = &endpoint->addresses.items[index];
    struct address_rotation *rotation = endpoint->rotation;
    size_t count = rotation ? rotation->sources.count : 0;
    if (count == 0)
        return connect(context, address, NULL, until_ns);
    size_t usable = 0;
    for (size_t i = 0; i < count; i++)
        usable += rotation->sources.items[i].any.sa_family == address->any.sa_family;
    size_t skipped = usable ? atomic_fetch_add(&rotation->source_turns[index], 1) % usable : 0;
    for (size_t i = 0; i < count; i++)
        if (rotation->sources.items[i].any.sa_family == address->any.sa_family && skipped-- == 0)
            return connect(context, address, &rotation->sources.items[i], until_ns);
    return -EAFNOSUPPORT;
}

static bool is_refused_handshake(int error)
{
    return error == -ERROR_TLS || error == -ERROR_TLS_CERTIFICATE || error == -ERROR_TLS_PROTOCOL;
}

/* Each address gets an even share of the time that is left. The failure of the one that is listed
 * first is reported, since that of a later one is often only that the machine has no IPv6. */
int http_try_addresses(const struct http_endpoint *endpoint, http_connect_function *connect,
                       void *context, uint64_t until_ns)
{
    const struct address_list *addresses = &endpoint->addresses;
    int failure = -ERROR_DNS;
    for (unsigned tried = 0, first = first_address(endpoint); tried < addresses->count; tried++) {
        unsigned index = (first + tried) % addresses->count;
        uint64_t share_ns = clock_between(fiber_now(), until_ns) / (addresses->count - tried);
        int result = try_address(endpoint, index, connect, context, fiber_after(share_ns));
        if (result == 0 || result == -ECANCELED || result == -ETIMEDOUT ||
            is_refused_handshake(result))
            return result;
        if (endpoint->rotation)
            endpoint->rotation->avoid_until_ns[index] = fiber_after(AVOIDANCE_NS);
        if (index == 0)
            failure = result;
    }
    return failure;
}

static int connect_socket(void *socket, const struct address *address, const struct address *source,
                          uint64_t until_ns)
{
    return source ? socket_connect_from(socket, source, address, until_ns)
                  : socket_connect(socket, address, until_ns);
}

static int connect_any(struct socket *socket, const struct http_endpoint *endpoint,
                       uint64_t until_ns, const char **cause)
{
    int failure = http_try_addresses(endpoint, connect_socket, socket, until_ns);
    if (failure == -EACCES && address_is_path(endpoint->addresses.items))
        *cause = "No permission to use the Unix socket";
    if (!is_missing_socket(failure))
        return failure;
    *cause = "The Unix socket does not exist";
    return -ECONNREFUSED;
}

static int secure(struct stream **stream, const struct http_endpoint *endpoint,
                  const struct http_connect_options *options, const char **cause)
{
    bool wants_h2 = options->version == HTTP_2;
    struct tls_peer peer = {endpoint->server_name, wants_h2 ? "h2" : "http/1.1"};
    if (options->skips_alpn)
        peer.protocol = NULL;
    int result = tls_connect(stream, endpoint->tls, &peer, options->until_ns, cause);
    if (wants_h2 && (result == -ERROR_TLS_PROTOCOL ||
                     (result == 0 && !slice_equals(tls_protocol(*stream), SLICE("h2"))))) {
        *cause = error_text(-ERROR_NO_H2);
        return -ERROR_NO_H2;
    }
    if (result == -ERROR_TLS_PROTOCOL)
        return -ERROR_TLS;
    return result == -ERROR_CLOSED ? -ECONNRESET : result;
}

int http_connect(struct http_connection *connection, const struct http_endpoint *endpoint,
                 const struct http_connect_options *options, struct http_connect_report *report)
{
    uint64_t began_ns = fiber_now();
    TRY(connect_any(&connection->socket, endpoint, options->until_ns, &report->cause));
    connection->stream = &connection->socket.stream;
    report->connect_ns = clock_between(began_ns, fiber_now());
    int result =
        options->proxy_header.size ? stream_append(connection->stream, options->proxy_header) : 0;
    if (result == 0 && endpoint->tls) {
        result = secure(&connection->stream, endpoint, options, &report->cause);
        report->handshake_ns = clock_now() - began_ns - report->connect_ns;
    }
    if (result < 0)
        stream_close(connection->stream, STREAM_DROP);
    return result;
}
