#include "base/ip_set.h"

#include "base/memory.h"

static int compare_addresses(const struct ip *a, const struct ip *b)
{
    return a->family != b->family ? (int)a->family - (int)b->family
                                  : memcmp(a->bytes, b->bytes, sizeof a->bytes);
}

static int by_start_then_widest(const void *left, const void *right)
{
    const struct ip_range *a = left, *b = right;
    return compare_addresses(&a->first, &b->first) ?: a->bits - b->bits;
}

static struct ip_range without_host_bits(struct ip_range range)
{
    for (unsigned bit = range.bits; bit < IP_V6_SIZE * 8; bit++)
        range.first.bytes[bit / 8] &= (uint8_t) ~(0x80U >> bit % 8);
    return range;
}

/* Two CIDR ranges are either apart, or one holds the other. */
void ip_set_init(struct ip_set *set, const struct ip_range *ranges, size_t count,
                 struct arena *arena)
{
    struct ip_range *sorted = must(arena_array(arena, count, sizeof *sorted));
    for (size_t i = 0; i < count; i++)
        sorted[i] = without_host_bits(ranges[i]);
    qsort(sorted, count, sizeof *sorted, by_start_then_widest);

    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (kept == 0 || !ip_ranges_have(&sorted[kept - 1], 1, &sorted[i].first))
            sorted[kept++] = sorted[i];
    *set = (struct ip_set){sorted, kept};
}

bool ip_set_has(const struct ip_set *set, const struct ip *ip)
{
    size_t low = 0, high = set->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare_addresses(&set->ranges[middle].first, ip) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 && ip_ranges_have(&set->ranges[low - 1], 1, ip);
}
