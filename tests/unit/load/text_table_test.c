#include "tests/unit/support/unit.h"

#include "load/import/text_table.h"

#include <stdio.h>

TEST(a_text_keeps_its_item_while_the_table_grows)
{
    static char texts[5000][8];
    AT_EXIT(text_table_release) struct text_table table = {.item_size = sizeof(size_t)};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        snprintf(texts[i], sizeof texts[i], "%zu", i);
        assert_null(text_table_find(&table, slice_of(texts[i])));
        text_table_add(&table, slice_of(texts[i]));
        *(size_t *)text_table_find(&table, slice_of(texts[i])) += i;
    }
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        text_table_add(&table, slice_of(texts[i]));
        assert_int_equal(*(size_t *)text_table_find(&table, slice_of(texts[i])), i);
    }
    assert_int_equal(table.count, COUNT_OF(texts));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_text_keeps_its_item_while_the_table_grows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
