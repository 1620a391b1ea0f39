#include "http/websocket.h"

#include "base/strings/base64.h"
#include "base/thread.h"
#include "tls/digest.h"

/* RFC 6455 1.3 */
#define ACCEPT_SUFFIX "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"

enum {
    FIN = 0x80,
    OPCODE = 0x0f,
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
        frames->has_closed |= (frames->header[0] & OPCODE) == WEBSOCKET_CLOSE;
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

static uint8_t *put_length(uint8_t *at, uint64_t size, uint8_t flags)
{
    size_t digits = size > UINT16_MAX ? 8 : size >= LENGTH_IN_2_BYTES ? 2 : 0;
    *at++ = flags | (digits == 8 ? LENGTH_IN_8_BYTES : digits ? LENGTH_IN_2_BYTES : (uint8_t)size);
    while (digits--)
        *at++ = (uint8_t)(size >> 8 * digits);
    return at;
}

static uint8_t *put_masked(uint8_t *at, struct slice payload, uint32_t key)
{
    uint64_t mask = (uint64_t)key << 32 | key, word;
    size_t done = 0;
    for (; payload.size - done >= sizeof word; done += sizeof word) {
        memcpy(&word, payload.data + done, sizeof word);
        word ^= mask;
        memcpy(at + done, &word, sizeof word);
    }
    for (; done < payload.size; done++)
        at[done] = (uint8_t)payload.data[done] ^ ((const uint8_t *)&key)[done % MASK_SIZE];
    return at + done;
}

size_t websocket_put_frame(char *into, enum websocket_sender sender, enum websocket_opcode opcode,
                           struct slice payload)
{
    bool masks = sender == WEBSOCKET_CLIENT;
    uint32_t key = masks ? (uint32_t)random_next(thread_random()) : 0;
    uint8_t *at = (uint8_t *)into;
    *at++ = (uint8_t)(FIN | (unsigned)opcode);
    at = put_length(at, payload.size, masks ? MASKED : 0);
    if (masks)
        at = mempcpy(at, &key, MASK_SIZE);
    return (size_t)((char *)put_masked(at, payload, key) - into);
}

struct slice websocket_close_frame(char storage[static WEBSOCKET_CLOSE_LIMIT],
                                   enum websocket_sender sender, uint16_t status)
{
    char code[] = {(char)(status >> 8), (char)status};
    return (struct slice){storage, websocket_put_frame(storage, sender, WEBSOCKET_CLOSE,
                                                       (struct slice){code, sizeof code})};
}
