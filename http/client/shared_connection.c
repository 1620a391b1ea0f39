#include "http/client/shared_connection.h"

#include "base/thread.h"
#include "sched/supervisor.h"

#include <stdlib.h>

/* Until the server has said how many streams it takes, and the most that share one connection. */
enum { ASSUMED_STREAMS = 100, STREAM_LIMIT = 1000 };

void shared_connection_begin(struct shared_connection *connection)
{
    connection->ready = true;
    condition_broadcast(&connection->changed);
}

void shared_connection_end(struct shared_connection *connection, int error)
{
    SHIELD(waiting);
    link_remove(&connection->link);
    connection->error = error;
    condition_broadcast(&connection->changed);
    while (connection->calls > 0)
        IGNORE(condition_wait(&connection->changed, "last call", NEVER));
}

void shared_connection_free(struct strand *strand)
{
    free(CONTAINER_OF(strand, struct shared_connection, strand));
}

static int start(struct shared_connections *connections, const struct shared_protocol *protocol,
                 const struct http_endpoint *endpoint, uint64_t until_ns,
                 struct shared_connection **started)
{
    struct shared_connection *connection = calloc(1, protocol->size);
    if (!connection)
        return -ENOMEM;
    *connection = (struct shared_connection){
        .protocol = protocol, .endpoint = endpoint, .connect_until_ns = until_ns};
    strand_pin(&connection->strand);
    int result = supervisor_start(endpoint->supervisor, &connection->strand, &protocol->strand,
                                  thread_index());
    if (result < 0) {
        free(connection);
        return result == -ESHUTDOWN ? -ECANCELED : result;
    }
    list_push(&connections->usable, &connection->link);
    *started = connection;
    return 0;
}

static void close_if_unused(struct shared_connection *connection)
{
    if (connection->calls > 0 || link_is_listed(&connection->link))
        return;
    condition_broadcast(&connection->changed);
    connection->protocol->stop_reading(connection);
}

void shared_connection_retire(struct shared_connection *connection)
{
    link_remove(&connection->link);
    close_if_unused(connection);
}

static unsigned capacity_of(const struct shared_connection *connection)
{
    unsigned wanted = connection->endpoint->max_streams;
    if (!connection->ready)
        return wanted ? wanted : ASSUMED_STREAMS;
    unsigned allowed = connection->protocol->stream_limit(connection);
    return MIN(allowed, wanted ? wanted : STREAM_LIMIT);
}

static struct shared_connection *find_room(struct shared_connections *connections)
{
    LIST_FOR_EACH(link, &connections->usable) {
        struct shared_connection *connection = CONTAINER_OF(link, struct shared_connection, link);
        if (connection->ready && !connection->protocol->takes_requests(connection))
            shared_connection_retire(connection);
        else if (connection->calls < capacity_of(connection))
            return connection;
    }
    return NULL;
}

static void release_stream(struct shared_connection *connection)
{
    connection->calls--;
    connection->idle_since_ns = fiber_now();
    close_if_unused(connection);
}

/* Returns 1 if the server turns out to take fewer streams than were waiting. */
static int await_ready(struct shared_connection *connection, uint64_t until_ns)
{
    while (!connection->ready && !connection->error)
        TRY(condition_wait(&connection->changed, "connect", until_ns));
    if (!connection->ready || error_is_shortage(connection->error))
        return connection->error;
    if (connection->error || !connection->protocol->takes_requests(connection) ||
        capacity_of(connection) == 0) {
        link_remove(&connection->link);
        return -ERROR_REFUSED;
    }
    return connection->calls > capacity_of(connection);
}

int shared_call_open(struct shared_call *call, struct shared_connections *connections,
                     const struct shared_protocol *protocol, const struct http_endpoint *endpoint,
                     uint64_t until_ns, struct http_connect_report *report)
{
    int result;
    strand_pin(strand_current());
    do {
        struct shared_connection *connection = find_room(connections);
        bool is_creator = !connection;
        result = is_creator ? start(connections, protocol, endpoint, until_ns, &connection) : 0;
        if (result < 0)
            break;
        *call = (struct shared_call){connection, .reused = connection->ready};
        connection->calls++;
        result = connection->ready ? 0 : await_ready(connection, until_ns);
        if (is_creator || result < 0)
            *report = connection->report;
        if (result == -ETIME || result == -ETIMEDOUT)
            report->cause = protocol->cause_of_timeout(connection);
        if (result != 0)
            release_stream(connection);
    } while (result > 0);
    if (result < 0)
        strand_unpin(strand_current());
    return result;
}

void shared_call_close(struct shared_call *call)
{
    release_stream(call->connection);
    strand_unpin(strand_current());
}

void shared_connections_expire(struct shared_connections *connections, uint64_t idle_ns)
{
    LIST_FOR_EACH(link, &connections->usable) {
        struct shared_connection *connection = CONTAINER_OF(link, struct shared_connection, link);
        if (connection->ready && connection->calls == 0 &&
            clock_between(connection->idle_since_ns, fiber_now()) > idle_ns)
            shared_connection_retire(connection);
    }
}
