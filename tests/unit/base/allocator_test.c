#include "tests/unit/support/unit.h"

#include "base/memory.h"

#ifdef WEFT_MIMALLOC
#include <mimalloc.h>
#include <openssl/crypto.h>

TEST(weft_libc_and_openssl_all_allocate_from_mimalloc)
{
    void *own = calloc(1, 100), *libc = realpath("/", NULL), *openssl = OPENSSL_zalloc(100);
    assert_true(mi_is_in_heap_region(own));
    assert_true(mi_is_in_heap_region(libc));
    assert_true(mi_is_in_heap_region(openssl));
    free(own);
    free(libc);
    OPENSSL_free(openssl);
}
#endif

TEST(exclusive_memory_starts_a_cache_line_and_is_zeroed)
{
    static const char zeroes[3 * CACHE_LINE];
    for (size_t size = 1; size <= sizeof zeroes; size++) {
        void *memory = must(memory_exclusive(size));
        assert_int_equal((uintptr_t)memory % CACHE_LINE, 0);
        assert_memory_equal(memory, zeroes, size);
        free(memory);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
#ifdef WEFT_MIMALLOC
        cmocka_unit_test(weft_libc_and_openssl_all_allocate_from_mimalloc),
#endif
        cmocka_unit_test(exclusive_memory_starts_a_cache_line_and_is_zeroed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
