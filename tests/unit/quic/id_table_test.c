#include "tests/unit/support/unit.h"

#include "quic/id_table.h"

enum { OWNERS = 300 };

static ngtcp2_cid id_for(unsigned owner, uint8_t serial)
{
    return (ngtcp2_cid){3, {(uint8_t)(owner >> 8), (uint8_t)owner, serial}};
}

static struct list *find(const struct id_table *table, ngtcp2_cid id)
{
    return id_table_find(table, (struct slice){(const char *)id.data, id.datalen});
}

TEST(ids_keep_their_owners_as_the_table_grows_and_others_leave)
{
    static struct list owners[OWNERS];
    struct id_table table = {0};
    assert_null(find(&table, id_for(0, 0)));
    for (unsigned i = 0; i < OWNERS; i++) {
        ngtcp2_cid retired = id_for(i, 0), kept = id_for(i, 1);
        assert_int_equal(id_table_add(&table, &retired, &owners[i]), 0);
        assert_int_equal(id_table_add(&table, &kept, &owners[i]), 0);
        id_table_remove(&table, &retired, &owners[i]);
    }
    for (unsigned i = 0; i < OWNERS; i++) {
        assert_null(find(&table, id_for(i, 0)));
        assert_ptr_equal(find(&table, id_for(i, 1)), &owners[i]);
        id_table_remove_all(&table, &owners[i]);
        assert_null(find(&table, id_for(i, 1)));
    }
    assert_int_equal(table.count, 0);
    id_table_release(&table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ids_keep_their_owners_as_the_table_grows_and_others_leave),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
