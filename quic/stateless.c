#include "quic/stateless.h"

#include "quic/port.h"
#include "sched/fiber.h"
#include "tls/quic.h"

#include <ngtcp2/ngtcp2_crypto.h>

#define TOKEN_LIFE_NS (10 * SECOND)

/* Resets and version negotiations are limited to 1,000 a second, after a burst of as many. */
#define REPLY_COST_NS MILLISECOND
#define REPLY_ALLOWANCE_NS SECOND

/* RFC 9000, section 10.3: a reset of this size looks like any other packet. */
enum { LARGEST_RESET = 43 };

static void reply(struct quic_endpoint *endpoint, const struct datagram_path *path,
                  enum quic_reply kind, const uint8_t *bytes, ngtcp2_ssize size)
{
    if (size <= 0)
        return;
    struct datagram_burst burst = {*path, {(const char *)bytes, (size_t)size}, (size_t)size};
    endpoint->owner->replied(endpoint, kind);
    IGNORE(datagram_send(&endpoint->socket, &burst));
}

static bool may_reply(struct quic_endpoint *endpoint)
{
    if (endpoint->replies_paid_ns > fiber_after(REPLY_ALLOWANCE_NS))
        return false;
    endpoint->replies_paid_ns = MAX(endpoint->replies_paid_ns, fiber_now()) + REPLY_COST_NS;
    return true;
}

static uint32_t id_prefix(const struct quic_endpoint *endpoint)
{
    return htonl(QUIC_ID_MARK + endpoint->index);
}

ngtcp2_cid stateless_make_id(const struct quic_endpoint *endpoint)
{
    ngtcp2_cid id = {.datalen = QUIC_ID_SIZE};
    uint32_t prefix = id_prefix(endpoint);
    tls_quic_random(mempcpy(id.data, &prefix, sizeof prefix), QUIC_ID_SIZE - sizeof prefix);
    return id;
}

int stateless_make_reset_token(const struct quic_endpoint *endpoint, const ngtcp2_cid *id,
                               uint8_t *token)
{
    return ngtcp2_crypto_generate_stateless_reset_token(token, endpoint->reset_secret,
                                                        sizeof endpoint->reset_secret, id) == 0
               ? 0
               : -ENOMEM;
}

void stateless_negotiate_version(struct quic_endpoint *endpoint, const struct datagram_path *path,
                                 const ngtcp2_version_cid *ids)
{
    static const uint32_t versions[] = {NGTCP2_PROTO_VER_V1};
    if (!may_reply(endpoint))
        return;
    uint8_t packet[NGTCP2_MAX_UDP_PAYLOAD_SIZE], unused_bits;
    tls_quic_random(&unused_bits, sizeof unused_bits);
    reply(endpoint, path, QUIC_REPLY_VERSION_NEGOTIATION, packet,
          ngtcp2_pkt_write_version_negotiation(packet, sizeof packet, unused_bits, ids->scid,
                                               ids->scidlen, ids->dcid, ids->dcidlen, versions,
                                               COUNT_OF(versions)));
}

/* Another socket's ID may be that of a live connection, whose token must stay secret. A reset is
 * smaller than its cause, so that two servers cannot keep each other busy. */
void stateless_reset(struct quic_endpoint *endpoint, const struct datagram_path *path,
                     struct slice id, size_t size)
{
    uint32_t prefix = id_prefix(endpoint);
    size_t reset_size = MIN(size - 1, LARGEST_RESET);
    if (reset_size < NGTCP2_MIN_STATELESS_RESET_RANDLEN + NGTCP2_STATELESS_RESET_TOKENLEN ||
        memcmp(id.data, &prefix, sizeof prefix) != 0 || !may_reply(endpoint))
        return;
    ngtcp2_cid unknown;
    ngtcp2_cid_init(&unknown, (const uint8_t *)id.data, id.size);
    ngtcp2_stateless_reset_token token;
    uint8_t packet[LARGEST_RESET], noise[LARGEST_RESET];
    tls_quic_random(noise, sizeof noise);
    if (stateless_make_reset_token(endpoint, &unknown, token.data) == 0)
        reply(endpoint, path, QUIC_REPLY_RESET, packet,
              ngtcp2_pkt_write_stateless_reset2(packet, reset_size, &token, noise,
                                                reset_size - sizeof token.data));
}

void stateless_retry(const struct quic_offer *offer)
{
    struct quic_endpoint *endpoint = offer->endpoint;
    const ngtcp2_pkt_hd *header = &offer->header;
    const union inet_address *peer = &offer->path.peer;
    ngtcp2_cid id = stateless_make_id(endpoint);
    uint8_t token[NGTCP2_CRYPTO_MAX_RETRY_TOKENLEN2], packet[NGTCP2_MAX_UDP_PAYLOAD_SIZE];
    ngtcp2_ssize token_size = ngtcp2_crypto_generate_retry_token2(
        token, endpoint->retry_secret, sizeof endpoint->retry_secret, header->version, &peer->any,
        inet_address_size(peer), &id, &header->dcid, fiber_now());
    if (token_size > 0)
        reply(endpoint, &offer->path, QUIC_REPLY_RETRY, packet,
              ngtcp2_crypto_write_retry(packet, sizeof packet, header->version, &header->scid, &id,
                                        &header->dcid, token, (size_t)token_size));
}

void stateless_refuse(const struct quic_offer *offer, uint64_t transport_error)
{
    const ngtcp2_pkt_hd *header = &offer->header;
    uint8_t packet[NGTCP2_MAX_UDP_PAYLOAD_SIZE];
    reply(offer->endpoint, &offer->path, QUIC_REPLY_REFUSAL, packet,
          ngtcp2_crypto_write_connection_close(packet, sizeof packet, header->version,
                                               &header->scid, &header->dcid, transport_error, NULL,
                                               0));
}

/* A token that cannot be read may be another server's, from NEW_TOKEN, and counts as none. */
bool stateless_check_token(struct quic_offer *offer)
{
    const struct quic_endpoint *endpoint = offer->endpoint;
    const ngtcp2_pkt_hd *header = &offer->header;
    const union inet_address *peer = &offer->path.peer;
    int result = header->tokenlen == 0 ? NGTCP2_CRYPTO_ERR_UNREADABLE_TOKEN
                                       : ngtcp2_crypto_verify_retry_token2(
                                             &offer->original_id, header->token, header->tokenlen,
                                             endpoint->retry_secret, sizeof endpoint->retry_secret,
                                             header->version, &peer->any, inet_address_size(peer),
                                             &header->dcid, TOKEN_LIFE_NS, fiber_now());
    offer->is_validated = result == 0;
    if (!offer->is_validated)
        offer->original_id = header->dcid;
    return result == 0 || result == NGTCP2_CRYPTO_ERR_UNREADABLE_TOKEN;
}
