#include "http/websocket.h"

#include "base/strings/base64.h"
#include "base/thread.h"
#include "tls/digest.h"

/* RFC 6455 1.3 */
#define ACCEPT_SUFFIX "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"

enum {
    FIN = 0x80,
    OPCODE = 0x0f,
    OPCODE_CLOSE = 0x8,
    MASKED = 0x80,
    LENGTH = 0x7f,
    LENGTH_IN_2_BYTES = 126,
    LENGTH_IN_8_BYTES = 127,
    FIXED_SIZE = 2,
    MASK_SIZE = 4,
};

struct slice websocket_make_key(char storage[static WEBSOCKET_KEY_SIZE])
{
    uint64_t nonce[] = {random_next(thread_random()), random_next(thread_random())};
    base64_put(storage, (struct slice){(const char *)nonce, sizeof nonce}, BASE64_STANDARD);
    return (struct slice){storage, WEBSOCKET_KEY_SIZE};
}

struct slice websocket_accept_value(char storage[static WEBSOCKET_ACCEPT_STORAGE],
                                    const char key[static WEBSOCKET_KEY_SIZE])
{
    char challenge[WEBSOCKET_KEY_SIZE + sizeof ACCEPT_SUFFIX - 1];
    slice_put(mempcpy(challenge, key, WEBSOCKET_KEY_SIZE), SLICE(ACCEPT_SUFFIX));
    return digest_sha1_base64((struct slice){challenge, sizeof challenge}, storage)
               ? (struct slice){storage, SHA1_BASE64_SIZE}
               : (struct slice){0};
}

static size_t extended_length_size(const uint8_t *header)
{
    unsigned length = header[1] & LENGTH;
    return length == LENGTH_IN_8_BYTES ? 8 : length == LENGTH_IN_2_BYTES ? 2 : 0;
}

static bool has_whole_header(const struct websocket_frames *frames)
{
    const uint8_t *header = frames->header;
    return frames->header_size >= FIXED_SIZE &&
           frames->header_size ==
               FIXED_SIZE + extended_length_size(header) + (header[1] & MASKED ? MASK_SIZE : 0);
}

static uint64_t payload_size(const uint8_t *header)
{
    size_t digits = extended_length_size(header);
    uint64_t size = digits ? 0 : header[1] & LENGTH;
    for (size_t i = 0; i < digits; i++)
        size = size << 8 | header[FIXED_SIZE + i];
    return size;
}

static size_t take_header(struct websocket_frames *frames, struct slice bytes)
{
    size_t taken = 0;
    while (taken < bytes.size && !has_whole_header(frames))
        frames->header[frames->header_size++] = (uint8_t)bytes.data[taken++];
    if (has_whole_header(frames)) {
        frames->has_closed |= (frames->header[0] & OPCODE) == OPCODE_CLOSE;
        frames->payload_left = payload_size(frames->header);
        frames->header_size = 0;
    }
    return taken;
}

size_t websocket_take_frame(struct websocket_frames *frames, struct slice bytes)
{
    size_t of_header = frames->payload_left == 0 ? take_header(frames, bytes) : 0;
    size_t of_payload = MIN(frames->payload_left, bytes.size - of_header);
    frames->payload_left -= of_payload;
    return of_header + of_payload;
}

struct slice websocket_close_frame(char storage[static WEBSOCKET_CLOSE_LIMIT],
                                   enum websocket_sender sender, uint16_t status)
{
    uint8_t *at = (uint8_t *)storage, mask[MASK_SIZE] = {0};
    *at++ = FIN | OPCODE_CLOSE;
    *at++ = sizeof status | (sender == WEBSOCKET_CLIENT ? MASKED : 0);
    if (sender == WEBSOCKET_CLIENT) {
        uint64_t random = random_next(thread_random());
        memcpy(mask, &random, MASK_SIZE);
        at = mempcpy(at, mask, MASK_SIZE);
    }
    *at++ = (uint8_t)(status >> 8) ^ mask[0];
    *at++ = (uint8_t)status ^ mask[1];
    return (struct slice){storage, (size_t)((char *)at - storage)};
}
