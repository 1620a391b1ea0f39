#include "tests/unit/support/fibers.h"

#include "base/thread.h"
#include "server/cache/fill.h"
#include "server/cache/store_internal.h"

#include <errno.h>
#include <stdio.h>

enum { KIB = 1024, MIB = 1024 * KIB, WORKERS = 4, CROWD = 24, PERIOD = 251 };

static struct cache_store *store;
static char pattern[16 * KIB + PERIOD]; /* every body repeats it */
static const struct cache_entry plain = {.head = SLICE_INIT("head"), .tags = SLICE_INIT("a bb c")};

static void open_store(uint64_t size, uint64_t max_object)
{
    for (size_t i = 0; i < sizeof pattern; i++)
        pattern[i] = (char)(i % PERIOD);
    store = cache_store_create((struct cache_limits){size, max_object}, runtime_workers());
}

static void close_store(void)
{
    cache_store_purge(store, CACHE_PURGE_PREFIX, SLICE(""));
    assert_int_equal(store->heap.used, 0);
    assert_int_equal(store->filling_bytes, 0);
    assert_int_equal(store->entries, 0);
    cache_store_destroy(store);
}

static struct slice given_variant(__attribute__((unused)) struct slice vary, void *context)
{
    return slice_of(context ? context : "");
}

static struct cache_query query_for(const char *key, const char *variant)
{
    return (struct cache_query){slice_of(key), slice_of(key), given_variant, (void *)variant};
}

static const char *numbered(char name[static 32], const char *prefix, uint64_t number)
{
    snprintf(name, 32, "%s%lu", prefix, number);
    return name;
}

static int claim(const char *key, enum cache_crowd crowd, uint64_t until_ns,
                 struct cache_reader *reader, struct cache_fill **fill)
{
    struct cache_query query = query_for(key, NULL);
    return cache_fill_begin(store, &query, NULL, crowd, until_ns, reader, fill);
}

static struct cache_fill *begin(const char *key, enum cache_crowd crowd)
{
    CACHE_READER(reader);
    struct cache_fill *fill;
    assert_int_equal(claim(key, crowd, NEVER, &reader, &fill), CACHE_FILLING);
    return fill;
}

static int append(struct cache_fill *fill, uint64_t from, uint64_t to)
{
    for (size_t size; from < to; from += size) {
        size = MIN(to - from, sizeof pattern - PERIOD);
        TRY(cache_fill_append(fill, (struct slice){pattern + from % PERIOD, size}));
    }
    return 0;
}

static bool complete(struct cache_fill *fill, const struct cache_entry *entry, uint64_t size)
{
    bool is_stored = cache_fill_publish(fill, entry, size, NULL) == 0 &&
                     append(fill, 0, size) == 0 && cache_fill_finish(fill);
    cache_fill_close(fill);
    return is_stored;
}

static void put(const char *key, uint64_t size)
{
    assert_true(complete(begin(key, CACHE_ALONE), &plain, size));
}

/* Returns the offset of the body's end, or the error. */
static int64_t read_rest(struct cache_reader *reader)
{
    for (uint64_t offset = reader->offset;;) {
        struct slice piece;
        TRY(cache_read(reader, NEVER, &piece));
        if (!piece.size)
            return (int64_t)offset;
        while (piece.size) {
            struct slice part = slice_first(piece, sizeof pattern - PERIOD);
            assert_true(slice_equals(part, (struct slice){pattern + offset % PERIOD, part.size}));
            offset += part.size;
            piece = slice_after(piece, part.size);
        }
    }
}

static enum cache_found find(const char *key, const char *variant, struct cache_reader *reader)
{
    struct cache_query query = query_for(key, variant);
    return cache_find(store, &query, reader);
}

/* The size of the stored body, or -ENOENT. */
static int64_t get_variant(const char *key, const char *variant)
{
    CACHE_READER(reader);
    return find(key, variant, &reader) == CACHE_FOUND ? read_rest(&reader) : -ENOENT;
}

static int64_t get(const char *key)
{
    return get_variant(key, NULL);
}

FIBER_TEST(a_body_is_read_from_any_offset_and_outlives_its_entry)
{
    open_store(4 * MIB, MIB);
    put("/empty", 0);
    put("/a", 300 * KIB);
    assert_int_equal(get("/empty"), 0);
    assert_int_equal(get("/b"), -ENOENT);
    for (int i = 0; i < 5; i++)
        assert_int_equal(get("/a"), 300 * KIB);

    struct cache_reader reader = {0};
    assert_int_equal(find("/a", NULL, &reader), CACHE_FOUND);
    assert_non_null(reader.slot);
    put("/a", 10);
    assert_int_equal(get("/a"), 10);
    assert_true(cache_store_usage(store).bytes > 300 * KIB);
    for (uint64_t offset = 300 * KIB; offset > 1000; offset /= 3) {
        cache_reader_seek(&reader, offset);
        assert_int_equal(read_rest(&reader), 300 * KIB);
    }
    cache_reader_close(&reader);
    assert_true(cache_store_usage(store).bytes < 300 * KIB);
    close_store();
}

FIBER_TEST(a_body_that_is_cut_short_leaves_the_old_entry)
{
    open_store(4 * MIB, MIB);
    put("/a", 10);
    for (int finishes = 0; finishes < 2; finishes++) {
        CACHE_READER(reader);
        struct cache_fill *fill = begin("/a", CACHE_ALONE);
        assert_int_equal(cache_fill_publish(fill, &plain, MIB + 1, NULL), -EFBIG);
        assert_ok(cache_fill_publish(fill, &plain, 100, &reader));
        assert_ok(append(fill, 0, 50));
        assert_int_equal(append(fill, 50, 101), -EMSGSIZE);
        assert_false(finishes && cache_fill_finish(fill));
        cache_fill_close(fill);
        assert_int_equal(read_rest(&reader), -EPIPE);
        assert_int_equal(get("/a"), 10);
    }
    close_store();
}

static bool stores_head(size_t size)
{
    static char head[256 * KIB];
    struct cache_entry entry = {.head = {head, size}, .tags = plain.tags};
    return complete(begin("key", CACHE_ALONE), &entry, 1);
}

/* The entry's own members take some of the last KiB. */
FIBER_TEST(an_entry_has_room_for_255_kib_of_head_key_and_tags)
{
    open_store(4 * MIB, MIB);
    assert_true(stores_head((size_t)255 * KIB));
    assert_false(stores_head((size_t)256 * KIB));
    close_store();
}

FIBER_TEST(a_refresh_shares_the_body)
{
    open_store(4 * MIB, MIB);
    put("/a", MIB);
    struct cache_reader old = {0}, new = {0};
    find("/a", NULL, &old);
    struct cache_fill *fill = begin("/a", CACHE_ALONE);
    assert_ok(cache_fill_refresh(fill, &(struct cache_entry){.head = SLICE("new")}, &old, NULL));
    cache_fill_close(fill);
    find("/a", NULL, &new);
    assert_slice_equal(new.entry->head, "new");
    assert_int_equal(cache_reader_body_id(&new), cache_reader_body_id(&old));
    assert_true(cache_store_usage(store).bytes < 3 * MIB / 2);
    cache_reader_close(&old);
    assert_int_equal(read_rest(&new), MIB);
    cache_reader_close(&new);
    close_store();
}

FIBER_TEST(a_key_keeps_its_newest_variants_under_one_vary)
{
    open_store(4 * MIB, MIB);
    char name[32];
    for (uint64_t i = 0; i < 100; i++) {
        struct cache_entry entry = {.vary = SLICE("x"), .variant = slice_of(numbered(name, "", i))};
        assert_true(complete(begin("/a", CACHE_ALONE), &entry, i));
    }
    assert_int_equal(store->entries, CACHE_MAX_VARIANTS);
    assert_int_equal(get_variant("/a", "68"), 68);
    assert_int_equal(find("/a", "67", &(struct cache_reader){0}), CACHE_NO_VARIANT);
    put("/a", 5);
    assert_int_equal(store->entries, 1);
    assert_int_equal(get_variant("/a", "68"), 5);
    close_store();
}

FIBER_TEST(purges_remove_what_they_name_and_catch_fills)
{
    static const struct {
        enum cache_purge by;
        const char *hits, *misses;
    } purges[] = {{CACHE_PURGE_URL, "/a/b", "/a"},
                  {CACHE_PURGE_PREFIX, "/a/", "/a/bc"},
                  {CACHE_PURGE_TAG, "bb", "b"}};
    open_store(4 * MIB, MIB);
    for (size_t i = 0; i < 2 * COUNT_OF(purges); i++) {
        bool hits = i % 2;
        put("/a/b", 10);
        for (int uses = 0; uses < 5; uses++)
            assert_int_equal(get("/a/b"), 10);
        struct cache_reader reader = {0};
        struct cache_fill *headless = begin("/a/b", CACHE_ALONE),
                          *half = begin("/a/b", CACHE_ALONE);
        assert_ok(cache_fill_publish(half, &plain, 100 * KIB, &reader));
        assert_ok(append(half, 0, 10));

        struct slice text = slice_of(hits ? purges[i / 2].hits : purges[i / 2].misses);
        assert_int_equal(cache_store_purge(store, purges[i / 2].by, text), hits ? 2 : 0);
        assert_ok(append(half, 10, 100 * KIB));
        assert_int_equal(cache_fill_finish(half), !hits);
        cache_fill_close(half);
        assert_int_equal(read_rest(&reader), 100 * KIB);
        cache_reader_close(&reader);
        assert_int_equal(complete(headless, &plain, 7), !hits);
        assert_int_equal(get("/a/b"), hits ? -ENOENT : 7);
    }
    close_store();
}

static int purge_all(void *removed)
{
    *(uint64_t *)removed = cache_store_purge(store, CACHE_PURGE_TAG, SLICE("c"));
    return 0;
}

FIBER_TEST(a_long_purge_lets_other_work_run_and_survives_a_resize)
{
    enum { ENTRIES = 50000 };
    open_store(64 * MIB, MIB);
    char name[32];
    for (uint64_t i = 0; i < ENTRIES; i++)
        put(numbered(name, "/", i), 0);
    uint64_t removed = 0;
    {
        SUPERVISOR(purging);
        assert_ok(supervisor_spawn(&purging, "purge", purge_all, &removed, 0, PLACEMENT_PINNED));
        while (store->entries == ENTRIES)
            assert_ok(fiber_yield());
        assert_true(store->entries > 0);
        cache_store_resize(store, (struct cache_limits){256 * MIB, MIB});
        assert_ok(scope_join(&purging.scope));
    }
    assert_int_equal(removed, ENTRIES);
    close_store();
}

FIBER_TEST(a_scan_leaves_the_popular_entries)
{
    open_store(4 * MIB, MIB);
    char name[32];
    for (uint64_t i = 0; i < 400; i++) {
        put(numbered(name, "/popular/", i), 4 * KIB);
        assert_int_equal(get(name), 4 * KIB);
    }
    for (uint64_t i = 0; i < 10000; i++) {
        put(numbered(name, "/scan/", i), 4 * KIB);
        assert_true(cache_store_usage(store).bytes <= 4 * MIB);
    }
    for (uint64_t i = 0; i < 400; i++)
        assert_int_equal(get(numbered(name, "/popular/", i)), 4 * KIB);
    close_store();
}

FIBER_TEST(a_resize_keeps_what_fits_and_gives_back_the_rest)
{
    open_store(4 * MIB, MIB);
    char name[32];
    put("/kept", 10);
    cache_store_resize(store, (struct cache_limits){16 * MIB, MIB});
    for (uint64_t i = 0; i < 1000; i++)
        put(numbered(name, "/", i), 10 * KIB);
    assert_int_equal(cache_store_usage(store).evictions, 0);
    cache_store_resize(store, (struct cache_limits){MIB, MIB});
    assert_in_range(cache_store_usage(store).bytes, MIB / 2, MIB);
    assert_true(store->heap.mapped <= MIB);
    assert_int_equal(cache_store_max_object(store), MIB / 2);
    assert_int_equal(get("/kept"), 10);
    put("/new", 400 * KIB);
    close_store();
}

FIBER_TEST(a_pass_lasts_until_its_time_or_an_entry)
{
    open_store(4 * MIB, MIB);
    struct cache_reader reader = {0};
    struct cache_fill *fill = begin("/a", CACHE_WAIT), *other;
    assert_int_equal(claim("/a", CACHE_NO_WAIT, NEVER, &reader, &other), CACHE_BUSY);
    assert_int_equal(claim("/a", CACHE_WAIT, fiber_after(1), &reader, &other), -ETIME);
    cache_fill_pass(fill, fiber_now());
    cache_fill_close(fill);

    fill = begin("/a", CACHE_WAIT);
    cache_fill_pass(fill, NEVER);
    cache_fill_close(fill);
    assert_int_equal(claim("/a", CACHE_WAIT, NEVER, &reader, &other), CACHE_PASS);
    put("/a", 1);
    find("/a", NULL, &reader);
    cache_remove(&reader);
    cache_reader_close(&reader);
    cache_fill_close(begin("/a", CACHE_WAIT));
    close_store();
}

static struct {
    int outcome;
    int64_t size;
    atomic_int served;
} crowd;

static int wait_and_read(__attribute__((unused)) void *argument)
{
    CACHE_READER(reader);
    struct cache_fill *fill;
    assert_int_equal(claim("/crowd", CACHE_WAIT, NEVER, &reader, &fill), crowd.outcome);
    if (crowd.outcome == CACHE_COLLAPSED)
        assert_int_equal(read_rest(&reader), crowd.size);
    crowd.served++;
    return 0;
}

static struct cache_fill *gather(struct supervisor *waiters, int outcome, int64_t size)
{
    crowd.outcome = outcome;
    crowd.size = size;
    crowd.served = 0;
    struct cache_fill *fill = begin("/crowd", CACHE_WAIT);
    for (unsigned i = 0; i < CROWD; i++)
        assert_ok(supervisor_spawn(waiters, "waiter", wait_and_read, NULL, i % WORKERS,
                                   PLACEMENT_STEALABLE));
    /* A fill begins with its item, of which the index and the caller have a reference too. */
    AWAIT(((struct cache_item *)fill)->references == CROWD + 2);
    return fill;
}

RUNTIME_TEST(a_crowd_is_released_by_a_failure_a_pass_or_its_own_cancel, .workers = WORKERS)
{
    open_store(4 * MIB, MIB);
    static const int outcomes[] = {CACHE_FAILED, -ECANCELED, CACHE_PASS};
    for (size_t i = 0; i < COUNT_OF(outcomes); i++) {
        struct cache_fill *fill;
        {
            SUPERVISOR(waiters);
            fill = gather(&waiters, outcomes[i], 0);
            if (outcomes[i] == CACHE_PASS)
                cache_fill_pass(fill, NEVER);
            if (outcomes[i] == CACHE_FAILED)
                cache_fill_close(fill);
            if (outcomes[i] != -ECANCELED)
                assert_ok(scope_join(&waiters.scope));
        }
        assert_int_equal(crowd.served, CROWD);
        if (outcomes[i] != CACHE_FAILED)
            cache_fill_close(fill);
    }
    close_store();
}

static bool stream_to_crowd(struct cache_fill *fill, uint64_t size)
{
    assert_ok(append(fill, 0, size));
    assert_true(cache_store_usage(store).bytes <= store->size);
    bool is_stored = cache_fill_finish(fill);
    cache_fill_close(fill);
    AWAIT(crowd.served == CROWD);
    return is_stored;
}

RUNTIME_TEST(a_crowd_gets_the_whole_body_whether_or_not_it_fits, .workers = WORKERS,
             .stealing = STEALING_FORCED)
{
    open_store(MIB, 256 * KIB);
    for (int64_t size = 4 * MIB + 1; size > 200 * KIB; size /= 4) {
        SUPERVISOR(waiters);
        struct cache_fill *fill = gather(&waiters, CACHE_COLLAPSED, size);
        assert_ok(cache_fill_publish(fill, &plain, CACHE_LENGTH_UNKNOWN, NULL));
        assert_int_equal(stream_to_crowd(fill, (uint64_t)size), size == 256 * KIB);
    }
    assert_int_equal(get("/crowd"), 256 * KIB);
    close_store();
}

RUNTIME_TEST(a_crowd_gets_the_whole_body_with_no_memory_left, .workers = WORKERS)
{
    open_store(MIB, MIB);
    SUPERVISOR(waiters);
    struct cache_fill *fill = gather(&waiters, CACHE_COLLAPSED, 200 * KIB);
    assert_ok(cache_fill_publish(fill, &plain, CACHE_LENGTH_UNKNOWN, NULL));
    struct list taken = {0};
    size_t size = KIB;
    for (struct link *link; (link = cache_heap_allocate(&store->heap, size, &size));)
        list_push(&taken, link);
    assert_false(stream_to_crowd(fill, 200 * KIB));
    for (struct link *link; (link = list_pop(&taken));)
        cache_heap_free(&store->heap, link);
    assert_ok(scope_join(&waiters.scope));
    close_store();
}

FIBER_TEST(a_fill_that_nobody_can_use_is_told_so)
{
    open_store(MIB, 100 * KIB);
    struct cache_fill *fill = begin("/a", CACHE_WAIT);
    assert_ok(cache_fill_publish(fill, &plain, CACHE_LENGTH_UNKNOWN, NULL));
    assert_int_equal(append(fill, 0, MIB), -EPIPE);
    cache_fill_pass(fill, NEVER);
    cache_fill_close(fill);
    assert_int_equal(claim("/a", CACHE_WAIT, NEVER, &(struct cache_reader){0}, &fill), CACHE_PASS);
    close_store();
}

static void fill_somehow(struct cache_fill *fill, uint64_t size, struct random *random)
{
    uint64_t length = random_below(random, 2) ? size : CACHE_LENGTH_UNKNOWN;
    assert_ok(fiber_yield());
    if (random_below(random, 20) == 0 || cache_fill_publish(fill, &plain, length, NULL) < 0)
        cache_fill_pass(fill, fiber_after(100 * MICROSECOND));
    else if (append(fill, 0, size / 2) == 0 && fiber_yield() == 0 && random_below(random, 20) &&
             append(fill, size / 2, size) == 0)
        cache_fill_finish(fill);
    cache_fill_close(fill);
}

static int use_at_random(__attribute__((unused)) void *argument)
{
    struct random random = {random_next(thread_random())};
    for (int step = 0; step < 1500; step++) {
        char key[32];
        uint64_t number = random_below(&random, 1 + random_below(&random, 200));
        uint64_t size = number * number * number % (number % 7 ? 9001 : 300007);
        numbered(key, "/", number);
        CACHE_READER(reader);
        struct cache_fill *fill = NULL;
        if (random_below(&random, 50) == 0)
            cache_store_purge(store, (enum cache_purge)random_below(&random, 3), slice_of(key));
        else if (find(key, NULL, &reader) != CACHE_FOUND)
            IGNORE(claim(key, CACHE_WAIT, fiber_after(MILLISECOND), &reader, &fill));
        if (fill)
            fill_somehow(fill, size, &random);
        assert_ok(fiber_yield());
        int64_t end = reader.entry ? read_rest(&reader) : -EPIPE;
        assert_true(end == -EPIPE || end == (int64_t)size);
    }
    crowd.served++;
    return 0;
}

RUNTIME_TEST(nothing_is_lost_among_hits_fills_purges_and_resizes, .workers = WORKERS,
             .stealing = STEALING_FORCED)
{
    open_store(MIB, 200 * KIB);
    SUPERVISOR(users);
    crowd.served = 0;
    for (unsigned i = 0; i < CROWD; i++)
        assert_ok(supervisor_spawn(&users, "user", use_at_random, NULL, i % WORKERS,
                                   PLACEMENT_STEALABLE));
    for (uint64_t round = 0; crowd.served < CROWD; round++) {
        cache_store_resize(store, (struct cache_limits){(1 + round % 4) * MIB / 2, 200 * KIB});
        assert_ok(fiber_sleep_until(fiber_after(5 * MILLISECOND)));
    }
    assert_ok(scope_join(&users.scope));
    close_store();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_body_is_read_from_any_offset_and_outlives_its_entry),
        cmocka_unit_test(a_body_that_is_cut_short_leaves_the_old_entry),
        cmocka_unit_test(an_entry_has_room_for_255_kib_of_head_key_and_tags),
        cmocka_unit_test(a_refresh_shares_the_body),
        cmocka_unit_test(a_key_keeps_its_newest_variants_under_one_vary),
        cmocka_unit_test(purges_remove_what_they_name_and_catch_fills),
        cmocka_unit_test(a_long_purge_lets_other_work_run_and_survives_a_resize),
        cmocka_unit_test(a_scan_leaves_the_popular_entries),
        cmocka_unit_test(a_resize_keeps_what_fits_and_gives_back_the_rest),
        cmocka_unit_test(a_pass_lasts_until_its_time_or_an_entry),
        cmocka_unit_test(a_crowd_is_released_by_a_failure_a_pass_or_its_own_cancel),
        cmocka_unit_test(a_crowd_gets_the_whole_body_whether_or_not_it_fits),
        cmocka_unit_test(a_crowd_gets_the_whole_body_with_no_memory_left),
        cmocka_unit_test(a_fill_that_nobody_can_use_is_told_so),
        cmocka_unit_test(nothing_is_lost_among_hits_fills_purges_and_resizes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
