/* Datagrams for a server that has no connection. An input is a byte of flags, and a part for each
 * datagram: a byte that pads it to eight times as many, and its start. No reply may be larger than
 * its cause, or weft could be used to flood a forged address. */
#include "quic/endpoint.h"
#include "sched/scope.h"
#include "tests/fuzz/target.h"

enum { IS_BUSY = 1 };

static struct slice unread;
static size_t credit;

WRAP(int, datagram_receive, const struct datagram_socket *socket, struct datagram_burst *bursts,
     char *slots, unsigned count)
{
    (void)count;
    if (unread.size == 0) {
        scope_cancel(scope_current(), CANCEL_REQUESTED);
        return -ECANCELED;
    }
    struct slice start = take_part(&unread);
    size_t padded_size = (size_t)take_byte(&start) * 8;
    credit = MAX(padded_size, start.size);
    memset(slots, 0, credit);
    slice_put(slots, start);
    *bursts = (struct datagram_burst){{socket->local, socket->local}, {slots, credit}, credit};
    return 1;
}

WRAP(int, datagram_send, struct datagram_socket *socket, struct datagram_burst *burst)
{
    (void)socket;
    REQUIRE(burst->bytes.size <= credit);
    credit = 0;
    return 0;
}

WRAP(int, io_poll, int fd, unsigned events, uint64_t until_ns)
{
    return fd < 0 ? 0 : __real_io_poll(fd, events, until_ns);
}

static void admit(const struct quic_offer *offer)
{
    REQUIRE(credit >= NGTCP2_MAX_UDP_PAYLOAD_SIZE && !offer->is_validated);
    REQUIRE(offer->endpoint->handshakes < QUIC_RETRY_THRESHOLD);
    quic_refuse(offer);
}

static void replied(struct quic_endpoint *endpoint, enum quic_reply reply)
{
    REQUIRE(reply != QUIC_REPLY_RETRY || endpoint->handshakes >= QUIC_RETRY_THRESHOLD);
}

void fuzz_quic_packet(struct slice input)
{
    static const struct quic_endpoint_owner owner = {admit, replied};
    struct quic_endpoint endpoint = {
        .owner = &owner,
        .socket = {.fd = -1, .local.v4 = {.sin_family = AF_INET, .sin_port = htons(443)}},
        .handshakes = take_byte(&input) & IS_BUSY ? QUIC_RETRY_THRESHOLD : 0};
    unread = input;
    SCOPE(receiving, SCOPE_SUPERVISE, NEVER);
    REQUIRE(quic_endpoint_run(&endpoint) == -ECANCELED);
    quic_endpoint_release(&endpoint);
}
