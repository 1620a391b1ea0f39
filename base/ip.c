#include "base/ip.h"

#include <arpa/inet.h>

enum { GROUPS = 8 };

static const struct ip any_v4 = {{[10] = 0xff, 0xff}, IP_V4};

struct ip ip_from_v4(const void *bytes)
{
    struct ip ip = any_v4;
    memcpy(ip.bytes + IP_V4_OFFSET, bytes, IP_V4_SIZE);
    return ip;
}

struct ip ip_from_v6(const void *bytes)
{
    struct ip ip = {.family = memcmp(bytes, any_v4.bytes, IP_V4_OFFSET) == 0 ? IP_V4 : IP_V6};
    memcpy(ip.bytes, bytes, IP_V6_SIZE);
    return ip;
}

bool ip_parse(struct slice text, struct ip *ip)
{
    char string[IP_TEXT_SIZE];
    uint8_t bytes[IP_V6_SIZE];
    if (text.size == 0 || text.size >= sizeof string || memchr(text.data, '\0', text.size))
        return false;
    *slice_put(string, text) = '\0';
    if (inet_pton(AF_INET, string, bytes) == 1)
        *ip = ip_from_v4(bytes);
    else if (inet_pton(AF_INET6, string, bytes) == 1)
        *ip = ip_from_v6(bytes);
    else
        return false;
    return true;
}

static char *put_v4(char *at, const uint8_t bytes[static IP_V4_SIZE])
{
    for (int i = 0; i < IP_V4_SIZE; i++) {
        if (bytes[i] >= 100)
            *at++ = (char)('0' + bytes[i] / 100);
        if (bytes[i] >= 10)
            *at++ = (char)('0' + bytes[i] / 10 % 10);
        *at++ = (char)('0' + bytes[i] % 10);
        *at++ = '.';
    }
    return at - 1;
}

static unsigned group(const struct ip *ip, size_t index)
{
    return (unsigned)ip->bytes[2 * index] << 8 | ip->bytes[2 * index + 1];
}

static char *put_groups(char *at, const struct ip *ip, size_t from, size_t to)
{
    for (size_t i = from; i < to; i++) {
        if (i > from)
            *at++ = ':';
        for (int shift = 12; shift >= 0; shift -= 4)
            if (group(ip, i) >> shift || shift == 0)
                *at++ = "0123456789abcdef"[group(ip, i) >> shift & 0xf];
    }
    return at;
}

/* The first of the longest runs of zeroes becomes "::", unless it is a single group. */
static char *put_v6(char *at, const struct ip *ip)
{
    size_t longest = 0, end = 0;
    for (size_t i = 0, run = 0; i < GROUPS; i++) {
        run = group(ip, i) ? 0 : run + 1;
        if (run > longest) {
            longest = run;
            end = i + 1;
        }
    }
    if (longest < 2)
        return put_groups(at, ip, 0, GROUPS);
    at = slice_put(put_groups(at, ip, 0, end - longest), SLICE("::"));
    return put_groups(at, ip, end, GROUPS);
}

/* inet_ntop would call printf, once a request. */
struct slice ip_text(const struct ip *ip, char storage[static IP_TEXT_SIZE])
{
    if (ip->family == IP_NONE)
        return SLICE("unix");
    char *end =
        ip->family == IP_V4 ? put_v4(storage, ip->bytes + IP_V4_OFFSET) : put_v6(storage, ip);
    return (struct slice){storage, (size_t)(end - storage)};
}

bool ip_range_parse(struct slice text, struct ip_range *range)
{
    *range = (struct ip_range){.bits = IP_V6_SIZE * 8};
    if (slice_equals(text, SLICE("unix")))
        return true;
    struct slice digits = text, address = slice_split(&digits, '/');
    if (!ip_parse(address, &range->first))
        return false;
    if (address.size == text.size)
        return true;

    uint64_t bits, implied = memchr(address.data, ':', address.size) ? 0 : IP_V4_OFFSET * 8;
    if (!slice_to_number(digits, &bits) || bits > range->bits - implied)
        return false;
    range->bits = (uint8_t)(implied + bits);
    return range->first.family == IP_V6 || range->bits >= IP_V4_OFFSET * 8;
}

static bool range_has(const struct ip_range *range, const struct ip *ip)
{
    unsigned whole = range->bits / 8, rest = range->bits % 8;
    return range->first.family == ip->family && memcmp(range->first.bytes, ip->bytes, whole) == 0 &&
           (rest == 0 || (range->first.bytes[whole] ^ ip->bytes[whole]) >> (8 - rest) == 0);
}

bool ip_ranges_have(const struct ip_range *ranges, size_t count, const struct ip *ip)
{
    for (size_t i = 0; i < count; i++)
        if (range_has(&ranges[i], ip))
            return true;
    return false;
}
