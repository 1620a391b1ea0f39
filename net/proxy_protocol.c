#include "net/proxy_protocol.h"

#include "base/error.h"

#define V1_SIGNATURE SLICE("PROXY ")
#define V2_SIGNATURE SLICE("\r\n\r\n\0\r\nQUIT\n")

/* After version 2's signature come a command, a transport, and the size of the rest. */
enum { V2_COMMAND_AT = 12, V2_TRANSPORT_AT, V2_SIZE_AT, V2_FIXED_SIZE = 16, PORT_SIZE = 2 };
enum { V2_LOCAL = 0x20, V2_PROXY = 0x21 };
enum { V2_UNSPECIFIED = 0x00, V2_TCP4 = 0x11, V2_TCP6 = 0x21 };
enum { V2_LAST_FAMILY = 3, V2_LAST_PROTOCOL = 2 };

static bool parse_ip(struct slice text, bool is_v6, struct ip *ip)
{
    return ip_parse(text, ip) && is_v6 == (memchr(text.data, ':', text.size) != NULL);
}

static bool parse_port(struct slice text, uint16_t *port)
{
    uint64_t number;
    if (!slice_to_number(text, &number) || number > UINT16_MAX)
        return false;
    *port = (uint16_t)number;
    return true;
}

static bool parse_words(struct slice words, struct proxy_header *header)
{
    struct slice transport = slice_split(&words, ' ');
    if (slice_equals(transport, SLICE("UNKNOWN")))
        return true;
    header->kind = PROXY_RELAYED;
    bool is_v6 = slice_equals(transport, SLICE("TCP6"));
    return (is_v6 || slice_equals(transport, SLICE("TCP4"))) &&
           parse_ip(slice_split(&words, ' '), is_v6, &header->source.ip) &&
           parse_ip(slice_split(&words, ' '), is_v6, &header->destination.ip) &&
           parse_port(slice_split(&words, ' '), &header->source.port) &&
           parse_port(words, &header->destination.port);
}

static ssize_t parse_v1(struct slice input, struct proxy_header *header)
{
    const char *end = memchr(input.data, '\n', MIN(input.size, (size_t)PROXY_HEADER_SIZE));
    if (!end)
        return input.size < PROXY_HEADER_SIZE ? 0 : -ERROR_MALFORMED;
    struct slice line = {input.data, (size_t)(end - 1 - input.data)};
    return end[-1] == '\r' && parse_words(slice_after(line, V1_SIGNATURE.size), header)
               ? end + 1 - input.data
               : -ERROR_MALFORMED;
}

static uint16_t get_uint16(const uint8_t *at)
{
    return (uint16_t)(at[0] << 8 | at[1]);
}

static void get_ends(const uint8_t *at, size_t ip_size, struct proxy_header *header)
{
    struct ip (*get_ip)(const void *) = ip_size == IP_V4_SIZE ? ip_from_v4 : ip_from_v6;
    const uint8_t *ports = at + 2 * ip_size;
    *header = (struct proxy_header){PROXY_RELAYED,
                                    {get_ip(at), get_uint16(ports)},
                                    {get_ip(at + ip_size), get_uint16(ports + PORT_SIZE)}};
}

static ssize_t parse_v2(struct slice input, struct proxy_header *header)
{
    if (input.size < V2_FIXED_SIZE)
        return 0;
    const uint8_t *bytes = (const uint8_t *)input.data;
    uint8_t command = bytes[V2_COMMAND_AT], transport = bytes[V2_TRANSPORT_AT];
    size_t size = V2_FIXED_SIZE + (size_t)get_uint16(bytes + V2_SIZE_AT);
    if (command == V2_LOCAL) {
        header->kind = PROXY_LOCAL;
    } else if (command != V2_PROXY || transport >> 4 > V2_LAST_FAMILY ||
               (transport & 0xf) > V2_LAST_PROTOCOL) {
        return -ERROR_MALFORMED;
    } else if (transport == V2_TCP4 || transport == V2_TCP6) {
        size_t ip_size = transport == V2_TCP4 ? IP_V4_SIZE : IP_V6_SIZE;
        size_t needed = V2_FIXED_SIZE + 2 * (ip_size + PORT_SIZE);
        if (size < needed)
            return -ERROR_MALFORMED;
        if (input.size < needed)
            return 0;
        get_ends(bytes + V2_FIXED_SIZE, ip_size, header);
    }
    return (ssize_t)size;
}

ssize_t proxy_header_parse(struct slice input, struct proxy_header *header)
{
    *header = (struct proxy_header){.kind = PROXY_UNKNOWN};
    if (slice_starts_with(V1_SIGNATURE, input) || slice_starts_with(V2_SIGNATURE, input))
        return 0;
    if (slice_starts_with(input, V1_SIGNATURE))
        return parse_v1(input, header);
    return slice_starts_with(input, V2_SIGNATURE) ? parse_v2(input, header) : -ERROR_MALFORMED;
}

static int read_more(struct stream *stream, uint64_t until_ns, int error_at_end)
{
    ssize_t size = stream_fill(stream, until_ns);
    return size == 0 ? error_at_end : (int)MIN(size, 0);
}

static int skip(struct stream *stream, size_t size, uint64_t until_ns)
{
    while (size > stream_input(stream).size) {
        size -= stream_input(stream).size;
        stream_consume(stream, stream_input(stream).size);
        TRY(read_more(stream, until_ns, -ERROR_TRUNCATED));
    }
    stream_consume(stream, size);
    return 0;
}

int proxy_header_read(struct stream *stream, uint64_t until_ns, struct proxy_header *header)
{
    ssize_t size;
    while ((size = proxy_header_parse(stream_input(stream), header)) == 0)
        TRY(read_more(stream, until_ns,
                      stream_input(stream).size ? -ERROR_TRUNCATED : -ERROR_CLOSED));
    return size < 0 ? (int)size : skip(stream, (size_t)size, until_ns);
}

static char *put_word(char *at, struct slice word)
{
    return slice_put(slice_put(at, SLICE(" ")), word);
}

static char *put_ip_word(char *at, const struct ip *ip, bool as_v6)
{
    char storage[IP_TEXT_SIZE];
    at = put_word(at, as_v6 && ip->family == IP_V4 ? SLICE("::ffff:") : SLICE(""));
    return slice_put(at, ip_text(ip, storage));
}

static char *put_v1(char *at, const struct ip_port ends[static 2], bool as_v6)
{
    at = slice_put(at, V1_SIGNATURE);
    if (ends[0].ip.family == IP_NONE)
        return slice_put(at, SLICE("UNKNOWN\r\n"));
    char digits[DECIMAL_SIZE];
    at = slice_put(at, as_v6 ? SLICE("TCP6") : SLICE("TCP4"));
    for (int i = 0; i < 2; i++)
        at = put_ip_word(at, &ends[i].ip, as_v6);
    for (int i = 0; i < 2; i++)
        at = put_word(at, slice_from_number(digits, ends[i].port));
    return slice_put(at, SLICE("\r\n"));
}

static char *put_uint16(char *at, size_t number)
{
    *at++ = (char)(number >> 8);
    *at++ = (char)number;
    return at;
}

static char *put_v2(char *at, const struct ip_port ends[static 2], bool as_v6)
{
    at = slice_put(at, V2_SIGNATURE);
    *at++ = V2_PROXY;
    if (ends[0].ip.family == IP_NONE) {
        *at++ = V2_UNSPECIFIED;
        return put_uint16(at, 0);
    }
    size_t ip_size = as_v6 ? IP_V6_SIZE : IP_V4_SIZE;
    *at++ = as_v6 ? V2_TCP6 : V2_TCP4;
    at = put_uint16(at, 2 * (ip_size + PORT_SIZE));
    for (int i = 0; i < 2; i++)
        at = mempcpy(at, ends[i].ip.bytes + IP_V6_SIZE - ip_size, ip_size);
    return put_uint16(put_uint16(at, ends[0].port), ends[1].port);
}

/* Both ends must be of one family, so IPv4 beside IPv6 is written in its mapped form. */
struct slice proxy_header_format(unsigned version, struct ip_port source,
                                 struct ip_port destination, char storage[static PROXY_HEADER_SIZE])
{
    static const uint8_t zeroes[IP_V6_SIZE];
    bool as_v6 = source.ip.family == IP_V6 || destination.ip.family == IP_V6;
    if (destination.ip.family == IP_NONE)
        destination.ip = as_v6 ? ip_from_v6(zeroes) : ip_from_v4(zeroes);
    struct ip_port ends[] = {source, destination};
    char *end = version == 1 ? put_v1(storage, ends, as_v6) : put_v2(storage, ends, as_v6);
    return (struct slice){storage, (size_t)(end - storage)};
}
