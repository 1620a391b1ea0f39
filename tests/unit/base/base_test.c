#include "tests/unit/support/unit.h"

#include "base/arena.h"
#include "base/clock.h"
#include "base/list.h"
#include "base/queue.h"
#include "base/text.h"

TEST(numbers_are_digits_only_and_never_wrap)
{
    uint64_t number;
    assert_true(slice_to_number(SLICE("18446744073709551615"), &number));
    assert_int_equal(number, UINT64_MAX);
    const char *bad[] = {"", "18446744073709551616", "-1", "+1", "1 ", "0x1"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(slice_to_number(slice_of(bad[i]), &number));

    char storage[DECIMAL_SIZE];
    assert_slice_equal(slice_from_number(storage, 0), "0");
    assert_slice_equal(slice_from_number(storage, UINT64_MAX), "18446744073709551615");
}

TEST(split_walks_a_list)
{
    struct slice rest = SLICE("a, b\t,,c");
    const char *parts[] = {"a", "b", "", "c"};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        assert_slice_equal(slice_trim(slice_split(&rest, ',')), parts[i]);
    assert_int_equal(rest.size, 0);
}

TEST(only_letters_have_case)
{
    assert_true(slice_equals_ignoring_case(SLICE("Content-Type"), SLICE("content-TYPE")));
    assert_false(slice_equals_ignoring_case(SLICE("a^"), SLICE("a~")));
}

TEST(arena_outgrows_its_storage_and_keeps_earlier_memory)
{
    ARENA(arena, 64);
    char *copies[500];
    for (size_t i = 0; i < COUNT_OF(copies); i++) {
        copies[i] = arena_string(&arena, SLICE("nineteen characters"));
        assert_int_equal((uintptr_t)copies[i] % ARENA_ALIGNMENT, 0);
        assert_non_null(arena_array(&arena, i, 10));
    }
    for (size_t i = 0; i < COUNT_OF(copies); i++)
        assert_string_equal(copies[i], "nineteen characters");
    assert_slice_equal(ARENA_JOIN(&arena, SLICE("a"), SLICE(""), SLICE("bc")), "abc");
    assert_null(arena_array(&arena, SIZE_MAX, 2));
    assert_null(arena_allocate(&arena, SIZE_MAX));
}

TEST(text_grows_to_fit)
{
    TEXT(text);
    text_add(&text, SLICE("a"));
    text_format(&text, "%1000d", 7);
    assert_int_equal(text.size, 1001);
    assert_string_equal(text.data + 999, " 7");
}

TEST(list_members_leave_from_any_place)
{
    struct list list = {0};
    struct link links[3];
    for (size_t i = 0; i < COUNT_OF(links); i++)
        list_push(&list, &links[i]);
    link_remove(&links[1]);
    assert_ptr_equal(list_pop(&list), &links[2]);
    LIST_FOR_EACH(link, &list)
        link_remove(link);
    assert_true(list_is_empty(&list));
}

TEST(queue_has_both_ends)
{
    struct queue queue;
    struct queue_link links[3];
    queue_init(&queue);
    for (size_t i = 0; i < COUNT_OF(links); i++)
        queue_append(&queue, &links[i]);
    queue_remove(&links[0]);
    assert_ptr_equal(queue_first(&queue), &links[1]);
    assert_ptr_equal(queue_last(&queue), &links[2]);
}

TEST(time_saturates)
{
    assert_int_equal(clock_after(5, NEVER), NEVER);
    assert_int_equal(clock_between(7, 5), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_are_digits_only_and_never_wrap),
        cmocka_unit_test(split_walks_a_list),
        cmocka_unit_test(only_letters_have_case),
        cmocka_unit_test(arena_outgrows_its_storage_and_keeps_earlier_memory),
        cmocka_unit_test(text_grows_to_fit),
        cmocka_unit_test(list_members_leave_from_any_place),
        cmocka_unit_test(queue_has_both_ends),
        cmocka_unit_test(time_saturates),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
