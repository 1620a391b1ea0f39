#include "quic/endpoint.h"

#include "quic/internal.h"
#include "quic/port.h"
#include "quic/stateless.h"
#include "sched/io.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

#define FAILURE_PAUSE_NS (10 * MILLISECOND)

/* The datagrams that may wait for a connection's turn. More are dropped. */
enum { INPUT_LIMIT = 2 << 20, HANDSHAKE_INPUT_LIMIT = 64 << 10 };

struct accepted {
    struct quic_connection connection;
    struct quic_endpoint *endpoint;
    struct list ids;
    struct buffer *input;     /* a queue */
    struct quic_offer *offer; /* until the handshake has ended */
};

static struct accepted *accepted_of(struct quic_connection *connection)
{
    return CONTAINER_OF(connection, struct accepted, connection);
}

static void fetch(struct quic_connection *connection)
{
    quic_take_in_queue(connection, &accepted_of(connection)->input);
}

static int issue_id(struct quic_connection *connection, ngtcp2_cid *id, size_t size,
                    uint8_t reset_token[static NGTCP2_STATELESS_RESET_TOKENLEN])
{
    (void)size;
    struct accepted *accepted = accepted_of(connection);
    *id = stateless_make_id(accepted->endpoint);
    TRY(stateless_make_reset_token(accepted->endpoint, id, reset_token));
    return id_table_add(&accepted->endpoint->ids, id, &accepted->ids);
}

static void retire_id(struct quic_connection *connection, const ngtcp2_cid *id)
{
    struct accepted *accepted = accepted_of(connection);
    id_table_remove(&accepted->endpoint->ids, id, &accepted->ids);
}

static void end_handshake(struct accepted *accepted)
{
    accepted->endpoint->handshakes -= accepted->offer != NULL;
    free(accepted->offer);
    accepted->offer = NULL;
}

static void release(struct quic_connection *connection)
{
    struct accepted *accepted = accepted_of(connection);
    end_handshake(accepted);
    id_table_remove_all(&accepted->endpoint->ids, &accepted->ids);
    buffer_give(&accepted->input);
    free(accepted);
}

static int set_up(struct accepted *accepted, const struct quic_offer *offer,
                  struct tls_context *tls, uint64_t idle_ns)
{
    struct quic_connection *connection = &accepted->connection;
    const ngtcp2_pkt_hd *header = &offer->header;
    ngtcp2_settings settings;
    ngtcp2_transport_params parameters;
    quic_defaults(&settings, &parameters);
    parameters.initial_max_streams_bidi = QUIC_STREAM_LIMIT;
    parameters.max_idle_timeout = idle_ns;
    parameters.original_dcid = offer->original_id;
    parameters.original_dcid_present = parameters.stateless_reset_token_present = true;
    if (offer->is_validated) {
        settings.token = header->token;
        settings.tokenlen = header->tokenlen;
        settings.token_type = NGTCP2_TOKEN_TYPE_RETRY;
        parameters.retry_scid = header->dcid;
        parameters.retry_scid_present = true;
    }

    ngtcp2_cid id;
    TRY(issue_id(connection, &id, QUIC_ID_SIZE, parameters.stateless_reset_token));
    TRY(id_table_add(&accepted->endpoint->ids, &header->dcid, &accepted->ids));
    ngtcp2_path path = quic_path_view(&offer->path);
    ngtcp2_conn *transport;
    if (ngtcp2_conn_server_new(&transport, &header->scid, &id, &path, header->version,
                               &quic_callbacks, &settings, &parameters, NULL, connection) != 0)
        return -ENOMEM;
    connection->transport = transport;
    accepted->offer = malloc(sizeof *offer);
    if (!accepted->offer)
        return -ENOMEM;
    *accepted->offer = *offer;
    accepted->endpoint->handshakes++;
    connection->tls = tls_quic_accept(transport, tls);
    return connection->tls ? 0 : -ENOMEM;
}

struct quic_connection *quic_accept(const struct quic_offer *offer, struct strand *strand,
                                    struct tls_context *tls, uint64_t idle_ns)
{
    static const struct quic_side side = {fetch, issue_id, retire_id, release};
    struct accepted *accepted = malloc(sizeof *accepted);
    if (!accepted)
        return NULL;
    *accepted = (struct accepted){.endpoint = offer->endpoint};
    quic_init(&accepted->connection, &side, strand, &offer->endpoint->socket);
    if (set_up(accepted, offer, tls, idle_ns) == 0)
        return &accepted->connection;
    quic_close(&accepted->connection);
    return NULL;
}

void quic_refuse(const struct quic_offer *offer)
{
    stateless_refuse(offer, NGTCP2_CONNECTION_REFUSED);
}

/* ngtcp2 asks for a Retry rather than keep the pieces of a ClientHello for an unproven address. */
int quic_handshake(struct quic_connection *connection, uint64_t until_ns)
{
    struct accepted *accepted = accepted_of(connection);
    int result = quic_shake_hands(connection, until_ns), error = connection->library_error;
    if (error == NGTCP2_ERR_RETRY)
        stateless_retry(accepted->offer);
    end_handshake(accepted);
    return error == NGTCP2_ERR_RETRY || error == NGTCP2_ERR_DROP_CONN ? -EAGAIN : result;
}

void quic_limit_handshake(struct quic_connection *connection, uint64_t until_ns)
{
    connection->handshake_until_ns = MIN(connection->handshake_until_ns, until_ns);
    quic_interrupt(connection);
}

void quic_abort(struct quic_connection *connection)
{
    quic_fail(connection, -ECONNABORTED, NULL);
}

static void consider(struct quic_endpoint *endpoint, const struct datagram_path *path,
                     struct slice datagram)
{
    struct quic_offer offer = {.endpoint = endpoint, .path = *path};
    if (ngtcp2_accept(&offer.header, (const uint8_t *)datagram.data, datagram.size) != 0)
        return;
    if (!stateless_check_token(&offer))
        stateless_refuse(&offer, NGTCP2_INVALID_TOKEN);
    else if (!offer.is_validated && endpoint->handshakes >= QUIC_RETRY_THRESHOLD)
        stateless_retry(&offer);
    else if (endpoint->handshakes < QUIC_HANDSHAKE_LIMIT)
        endpoint->owner->admit(&offer);
    tls_quic_clear_errors();
}

/* The IDs of the connection that takes the datagram, which may be a new one; or NULL. */
static struct list *find_owner(struct quic_endpoint *endpoint, const struct datagram_path *path,
                               struct slice datagram)
{
    ngtcp2_version_cid ids;
    int error = ngtcp2_pkt_decode_version_cid(&ids, (const uint8_t *)datagram.data, datagram.size,
                                              QUIC_ID_SIZE);
    if (error == NGTCP2_ERR_VERSION_NEGOTIATION)
        stateless_negotiate_version(endpoint, path, &ids);
    if (error)
        return NULL;
    struct slice id = {(const char *)ids.dcid, ids.dcidlen};
    struct list *owner = id_table_find(&endpoint->ids, id);
    if (LIKELY(owner))
        return owner;
    if (ids.scid)
        consider(endpoint, path, datagram);
    else
        stateless_reset(endpoint, path, id, datagram.size);
    return id_table_find(&endpoint->ids, id);
}

/* The datagrams of a burst can be for different connections. */
static void deliver(struct quic_endpoint *endpoint, struct datagram_burst *burst)
{
    while (burst->bytes.size > 0) {
        struct slice datagram = datagram_burst_next(burst);
        struct list *owner = find_owner(endpoint, &burst->path, datagram);
        if (!owner)
            continue;
        struct accepted *accepted = CONTAINER_OF(owner, struct accepted, ids);
        if (buffer_size(accepted->input) < (accepted->offer ? HANDSHAKE_INPUT_LIMIT : INPUT_LIMIT))
            IGNORE(quic_queue_push(&accepted->input,
                                   &(struct datagram_burst){burst->path, datagram, datagram.size}));
        quic_interrupt(&accepted->connection);
    }
}

/* A full batch is followed by the next as soon as its connections have had their turns. */
static int receive_batches(struct quic_endpoint *endpoint, char *slots)
{
    for (;;) {
        struct datagram_burst bursts[DATAGRAM_BATCH_LIMIT];
        int count = datagram_receive(&endpoint->socket, bursts, slots, COUNT_OF(bursts));
        for (int i = 0; i < count; i++)
            deliver(endpoint, &bursts[i]);
        int waited =
            count == COUNT_OF(bursts) ? fiber_yield() : io_poll(endpoint->socket.fd, POLLIN, NEVER);
        if (count < 0 || waited < 0)
            TRY(fiber_sleep_until(fiber_after(FAILURE_PAUSE_NS)));
    }
}

int quic_endpoint_run(struct quic_endpoint *endpoint)
{
    char *slots = malloc((size_t)DATAGRAM_BATCH_LIMIT * DATAGRAM_SLOT_SIZE);
    int result = slots ? receive_batches(endpoint, slots) : -ENOMEM;
    free(slots);
    return result;
}

/* Whoever shares this secret could be asked for the token of a live connection. So it differs
 * between the machines, containers and addresses that may share a key. */
static void derive_reset_secret(struct quic_endpoint *endpoint, const struct tls_context *tls)
{
    struct {
        char purpose[16], boot_id[40];
        struct utsname system;
        union inet_address address;
    } label;
    memset(&label, 0, sizeof label);
    strcpy(label.purpose, "stateless reset");
    uname(&label.system);
    label.address = endpoint->socket.local;
    int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, label.boot_id, sizeof label.boot_id) <= 0)
        tls_quic_random(label.boot_id, sizeof label.boot_id);
    if (fd >= 0)
        close(fd);
    tls_quic_derive_secret(tls, (struct slice){(const char *)&label, sizeof label},
                           (char *)endpoint->reset_secret);
}

void quic_endpoint_init(struct quic_endpoint *endpoint, const struct quic_endpoint_owner *owner,
                        int fd, unsigned index, const struct tls_context *tls)
{
    *endpoint = (struct quic_endpoint){.owner = owner, .index = index};
    datagram_socket_init(&endpoint->socket, fd);
    tls_quic_random(&endpoint->ids.key, sizeof endpoint->ids.key);
    tls_quic_random(endpoint->retry_secret, sizeof endpoint->retry_secret);
    derive_reset_secret(endpoint, tls);
}

void quic_endpoint_release(struct quic_endpoint *endpoint)
{
    id_table_release(&endpoint->ids);
}
