#include "base/clock.h"
#include "base/hash/siphash.h"
#include "base/random.h"
#include "server/filter/rate_table.h"
#include "tests/unit/support/unit.h"

#include <openssl/evp.h>

#include <endian.h>

#define TABLE(name, interval_ns, burst)                 \
    AT_EXIT(rate_table_destroy) struct rate_table name; \
    rate_table_init(&(name), interval_ns, burst)

enum { FLOOD = 4 * RATE_TABLE_KEYS };

static unsigned admitted(struct rate_table *table, uint64_t hash, unsigned tries, uint64_t now_ns)
{
    unsigned count = 0;
    while (tries--)
        count += rate_table_take(table, hash, now_ns) == 0;
    return count;
}

/* The same seed gives the same keys. */
static unsigned crowd(struct rate_table *table, uint64_t seed, unsigned keys, unsigned tries)
{
    struct random random = {seed};
    unsigned count = 0;
    while (keys--)
        count += admitted(table, random_next(&random), tries, SECOND);
    return count;
}

TEST(a_burst_passes_and_then_one_in_each_interval)
{
    TABLE(table, SECOND, 3);
    assert_int_equal(admitted(&table, 7, 10, 0), 3);
    assert_int_equal(rate_table_take(&table, 7, SECOND - 5), 5);
    assert_int_equal(admitted(&table, 7, 10, SECOND), 1);
    assert_int_equal(admitted(&table, 7, 10, 100 * SECOND), 3);
}

TEST(a_lagging_clock_costs_no_token)
{
    TABLE(table, SECOND, 2);
    assert_int_equal(admitted(&table, 7, 1, SECOND), 1);
    assert_int_equal(admitted(&table, 7, 5, SECOND - 1), 1);
}

TEST(many_keys_behave_as_a_token_bucket_each)
{
    enum { KEYS = 5000, BURST = 4, INTERVAL = 10000 };
    static struct {
        uint64_t spent, at_ns;
    } models[KEYS];
    TABLE(table, INTERVAL, BURST);
    struct random random = {1};
    for (uint64_t now_ns = 0; now_ns < 300000; now_ns += random_below(&random, 2)) {
        uint64_t key = random_below(&random, 1 + random_below(&random, KEYS));
        uint64_t spent = clock_between(now_ns - models[key].at_ns, models[key].spent);
        bool has_token = spent + INTERVAL <= (uint64_t)BURST * INTERVAL;
        models[key].spent = spent + (has_token ? INTERVAL : 0);
        models[key].at_ns = now_ns;
        assert_int_equal(admitted(&table, random_next(&(struct random){key}), 1, now_ns),
                         has_token);
    }
}

TEST(memory_follows_the_keys_in_use_up_to_a_bound)
{
    TABLE(table, SECOND, 5);
    assert_null(table.sets);
    for (uint64_t key = 0; key < 1000; key++)
        assert_int_equal(admitted(&table, key, 1, key * SECOND), 1);
    assert_int_equal(table.set_count, 1);

    crowd(&table, 1, FLOOD, 1);
    size_t bound = table.set_count;
    crowd(&table, 2, FLOOD, 6);
    assert_int_equal(table.set_count, bound);
}

TEST(a_flood_frees_nobody_and_shuts_nobody_out)
{
    for (unsigned burst = 1; burst <= 3; burst++) {
        TABLE(table, SECOND, burst);
        assert_int_equal(crowd(&table, 1, 1000, burst + 1), 1000 * burst);
        assert_int_equal(crowd(&table, 2, FLOOD, 1), FLOOD);
        assert_int_equal(crowd(&table, 1, 1000, 1), 0);
        assert_int_equal(crowd(&table, 3, 1000, burst + 1), 1000 * burst);
    }
}

TEST(heavy_users_outlast_light_ones)
{
    TABLE(table, SECOND, 5);
    crowd(&table, 1, 1000, 3);
    crowd(&table, 2, FLOOD, 1);
    assert_int_equal(crowd(&table, 1, 1000, 5), 2000);
}

TEST(newcomers_share_an_allowance_where_all_are_over_the_limit)
{
    TABLE(table, SECOND, 2);
    unsigned count = 0;
    for (uint64_t key = 0; key < 100; key++)
        count += admitted(&table, key << 32, 3, SECOND);
    assert_int_equal(count, (16 + 1) * 2);
    assert_int_equal(admitted(&table, 0, 1, SECOND), 0);
    assert_int_equal(admitted(&table, UINT64_C(100) << 32, 3, 2 * SECOND), 2);
}

TEST(siphash_agrees_with_openssl)
{
    struct random random = {1};
    uint64_t words[8], expected;
    for (size_t size = 0; size <= sizeof words; size++) {
        for (size_t i = 0; i < COUNT_OF(words); i++)
            words[i] = random_next(&random);
        OSSL_PARAM options[] = {OSSL_PARAM_size_t("size", &(size_t){8}), OSSL_PARAM_END};
        assert_non_null(EVP_Q_mac(NULL, "SIPHASH", NULL, NULL, options, words, 16, (void *)words,
                                  size, (void *)&expected, sizeof expected, NULL));
        struct siphash_key key = {le64toh(words[0]), le64toh(words[1])};
        assert_int_equal(siphash(key, (struct slice){(char *)words, size}), le64toh(expected));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_burst_passes_and_then_one_in_each_interval),
        cmocka_unit_test(a_lagging_clock_costs_no_token),
        cmocka_unit_test(many_keys_behave_as_a_token_bucket_each),
        cmocka_unit_test(memory_follows_the_keys_in_use_up_to_a_bound),
        cmocka_unit_test(a_flood_frees_nobody_and_shuts_nobody_out),
        cmocka_unit_test(heavy_users_outlast_light_ones),
        cmocka_unit_test(newcomers_share_an_allowance_where_all_are_over_the_limit),
        cmocka_unit_test(siphash_agrees_with_openssl),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
