/* IP addresses and ranges of them, as small values. Nothing here calls printf or the kernel. */
#pragma once

#include "base/slice.h"

/* Zeroes are IP_NONE, which is what the peer of a Unix socket has. An IPv4 address is always held
 * as ::ffff:a.b.c.d, and whatever arrives in that form is IP_V4. */
struct ip {
    uint8_t bytes[16];
    enum { IP_NONE, IP_V4, IP_V6 } family : 8;
} __attribute__((packed));

enum { IP_V4_SIZE = 4, IP_V6_SIZE = 16, IP_V4_OFFSET = IP_V6_SIZE - IP_V4_SIZE };

struct ip_port {
    struct ip ip;
    uint16_t port;
};

/* From bytes in network order. */
struct ip ip_from_v4(const void *bytes);
struct ip ip_from_v6(const void *bytes);

/* IPv6 is written without brackets. */
MUST_CHECK bool ip_parse(struct slice text, struct ip *ip);

enum { IP_TEXT_SIZE = 46 };

/* IPv6 as in RFC 5952; IP_NONE is "unix". */
struct slice ip_text(const struct ip *ip, char storage[static IP_TEXT_SIZE]);

struct ip_range {
    struct ip first;
    uint8_t bits; /* of the 128 that are held, for IPv4 too */
};

/* An address, ADDRESS/BITS, or "unix". Bits beyond the prefix are ignored. */
MUST_CHECK bool ip_range_parse(struct slice text, struct ip_range *range);

/* A range holds one family only: ::/0 has no IPv4 address. */
bool ip_ranges_have(const struct ip_range *ranges, size_t count, const struct ip *ip);
