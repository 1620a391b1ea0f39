#include "quic/client.h"

#include "net/descriptors.h"
#include "quic/internal.h"
#include "sched/io.h"

#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#define IDLE_TIMEOUT_NS (30 * SECOND)

enum { OWN_ID_SIZE = 8, FIRST_ID_SIZE = 16 };
enum { SLOTS = BUFFER_LARGE / DATAGRAM_SLOT_SIZE, BATCHES_A_READ = 8 };

struct quic_client {
    struct quic_connection connection;
    struct datagram_socket socket;
    struct io_op poll;
};

static struct quic_client *client_of(struct quic_connection *connection)
{
    return CONTAINER_OF(connection, struct quic_client, connection);
}

static void on_readable(struct io_op *poll)
{
    quic_interrupt(&CONTAINER_OF(poll, struct quic_client, poll)->connection);
}

/* Returns whether more may wait. The kernel reports ICMP ahead of datagrams that came before it. */
static bool fetch_batch(struct quic_client *client, char *slots)
{
    struct datagram_burst bursts[SLOTS];
    int count = datagram_receive(&client->socket, bursts, slots, SLOTS);
    if (count < 0 && count != -EMSGSIZE)
        client->connection.icmp_error = count;
    for (int i = 0; i < count; i++)
        quic_take_in(&client->connection, bursts[i]);
    return count < 0 || count == SLOTS;
}

/* Returns whether more may wait. */
static bool fetch_batches(struct quic_client *client)
{
    struct buffer *slots = buffer_take(BUFFER_LARGE);
    if (!slots) {
        quic_fail(&client->connection, -ENOMEM, NULL);
        return false;
    }
    bool has_more = true;
    for (unsigned i = 0; has_more && i < BATCHES_A_READ; i++)
        has_more = fetch_batch(client, slots->data);
    buffer_give(&slots);
    return has_more;
}

/* A port that has closed is to QUIC what a reset is to TCP. */
static void fail_by_icmp(struct quic_connection *connection)
{
    if (connection->is_established && connection->icmp_error == -ECONNREFUSED)
        quic_fail(connection, -ECONNRESET, "The server's UDP port has closed");
    else
        quic_fail(connection, connection->icmp_error, NULL);
}

static void fetch(struct quic_connection *connection)
{
    struct quic_client *client = client_of(connection);
    bool is_waiting = io_is_pending(&client->poll);
    if (is_waiting && !connection->icmp_error)
        return;
    if (!fetch_batches(client) && connection->icmp_error)
        fail_by_icmp(connection);
    else if (connection->icmp_error)
        quic_interrupt(connection);
    if (!is_waiting)
        io_start_poll(&client->poll, client->socket.fd, POLLIN);
}

static ngtcp2_cid random_id(size_t size)
{
    ngtcp2_cid id = {.datalen = size};
    tls_quic_random(id.data, size);
    return id;
}

static int issue_id(struct quic_connection *connection, ngtcp2_cid *id, size_t size,
                    uint8_t reset_token[static NGTCP2_STATELESS_RESET_TOKENLEN])
{
    (void)connection;
    *id = random_id(size);
    tls_quic_random(reset_token, NGTCP2_STATELESS_RESET_TOKENLEN);
    return 0;
}

static void release(struct quic_connection *connection)
{
    struct quic_client *client = client_of(connection);
    client->poll.completed = NULL;
    io_abort(&client->poll);
    close(client->socket.fd);
    free(client);
}

static int start(struct quic_client *client, const struct quic_target *target)
{
    struct quic_connection *connection = &client->connection;
    if (!descriptor_is_for(client->socket.fd, DESCRIPTOR_TO_CONNECT))
        return -EMFILE;
    ngtcp2_settings settings;
    ngtcp2_transport_params parameters;
    quic_defaults(&settings, &parameters);
    parameters.max_idle_timeout = IDLE_TIMEOUT_NS;

    struct datagram_path ends = {client->socket.local, {.v6 = target->address->v6}};
    ngtcp2_path path = quic_path_view(&ends);
    ngtcp2_cid first_id = random_id(FIRST_ID_SIZE), own_id = random_id(OWN_ID_SIZE);
    ngtcp2_conn *transport;
    if (ngtcp2_conn_client_new(&transport, &first_id, &own_id, &path, NGTCP2_PROTO_VER_V1,
                               &quic_callbacks, &settings, &parameters, NULL, connection) != 0)
        return -ENOMEM;
    connection->transport = transport;
    connection->tls = tls_quic_connect(transport, target->tls, &target->peer, client->socket.fd);
    if (!connection->tls)
        return -ENOMEM;
    io_start_poll(&client->poll, client->socket.fd, POLLIN);
    quic_send_soon(connection);
    return 0;
}

int quic_connect(struct quic_connection **connection, const struct quic_target *target,
                 uint64_t until_ns, const char **cause)
{
    static const struct quic_side side = {fetch, issue_id, NULL, release};
    *cause = NULL;
    struct datagram_socket socket;
    TRY(datagram_connect(&socket, target->source, target->address));
    struct quic_client *client = malloc(sizeof *client);
    if (!client) {
        close(socket.fd);
        return -ENOMEM;
    }
    *client = (struct quic_client){.socket = socket, .poll.completed = on_readable};
    quic_init(&client->connection, &side, strand_current(), &client->socket);

    int result = start(client, target);
    if (result == 0)
        result = quic_shake_hands(&client->connection, until_ns);
    if (result < 0) {
        *cause =
            result == -ETIME || result == -ETIMEDOUT
                ? "The QUIC handshake timed out: is UDP open, and does the server speak HTTP/3?"
                : client->connection.cause;
        quic_close(&client->connection);
        return result;
    }
    *connection = &client->connection;
    quic_keep_alive(*connection, true);
    return 0;
}
