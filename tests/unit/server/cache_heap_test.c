#include "tests/unit/support/property.h"

#include "server/cache/heap.h"

enum { CAPACITY = 3 * CACHE_HEAP_SEGMENT + 8192, SLOTS = 200 };

struct allocation {
    unsigned char *bytes;
    size_t size;
};

static void check_and_free(struct cache_heap *heap, struct allocation *slots, size_t index)
{
    struct allocation *slot = &slots[index];
    if (!slot->bytes)
        return;
    assert_int_equal(slot->bytes[0], index);
    assert_memory_equal(slot->bytes, slot->bytes + 1, slot->size - 1);
    cache_heap_free(heap, slot->bytes);
    slot->bytes = NULL;
}

PROPERTY(allocations_never_overlap_and_freed_ones_join_again, 20)
{
    struct cache_heap heap;
    struct allocation slots[SLOTS] = {0};
    cache_heap_init(&heap, CAPACITY);
    for (int step = 0; step < 2000; step++) {
        size_t index = random_below(random, SLOTS);
        struct allocation *slot = &slots[index];
        check_and_free(&heap, slots, index);
        size_t wanted = 1 + random_magnitude(random, 17), least = 1 + random_below(random, wanted);
        slot->size = wanted;
        slot->bytes = cache_heap_allocate(&heap, least, &slot->size);
        if (!slot->bytes)
            continue;
        assert_in_range(slot->size, least, wanted);
        assert_int_equal((uintptr_t)slot->bytes % 16, 0);
        memset(slot->bytes, (int)index, slot->size);
        if (random_below(random, 4) == 0)
            cache_heap_shrink(&heap, slot->bytes, slot->size = least);
        assert_true(heap.used <= heap.mapped && heap.mapped <= CAPACITY);
    }

    heap.capacity = CACHE_HEAP_SEGMENT;
    while (cache_heap_retire(&heap))
        continue;
    for (size_t i = 0; i < SLOTS; i++)
        check_and_free(&heap, slots, i);
    assert_int_equal(heap.used, 0);

    size_t size = CACHE_HEAP_LARGEST, more = 4096;
    void *whole = cache_heap_allocate(&heap, size, &size);
    assert_non_null(whole);
    assert_false(cache_heap_is_retired(whole));
    assert_null(cache_heap_allocate(&heap, more, &more));
    cache_heap_destroy(&heap);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        property_test(allocations_never_overlap_and_freed_ones_join_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
