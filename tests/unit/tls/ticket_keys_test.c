#include "tests/unit/support/unit.h"

#include "tls/ticket_keys.h"

#include <pthread.h>

/* The keys are the process's, so time runs on from one test to the next. */
static uint64_t now_ns;

static struct ticket_key key_after(uint64_t duration_ns)
{
    return *ticket_key_for_sealing(now_ns += duration_ns);
}

TEST(a_key_seals_for_one_period_and_opens_for_two)
{
    bool outdated;
    struct ticket_key first = key_after(TICKET_KEY_PERIOD_NS);
    now_ns += TICKET_KEY_PERIOD_NS - 1;
    assert_memory_equal(ticket_key_for_opening(first.name, now_ns, &outdated), &first,
                        sizeof first);
    assert_false(outdated);

    struct ticket_key second = key_after(1);
    assert_memory_not_equal(second.cipher_key, first.cipher_key, sizeof first.cipher_key);
    assert_memory_equal(ticket_key_for_opening(first.name, now_ns, &outdated), &first,
                        sizeof first);
    assert_true(outdated);

    now_ns += TICKET_KEY_PERIOD_NS;
    assert_null(ticket_key_for_opening(first.name, now_ns, &outdated));
}

TEST(a_quiet_spell_does_not_prolong_a_key)
{
    struct ticket_key key = key_after(TICKET_KEY_PERIOD_NS);
    now_ns += 2 * TICKET_KEY_PERIOD_NS;
    assert_null(ticket_key_for_opening(key.name, now_ns, &(bool){0}));
}

static void *rotate(void *key)
{
    *(struct ticket_key *)key = key_after(TICKET_KEY_PERIOD_NS);
    return NULL;
}

TEST(threads_agree_on_the_key)
{
    pthread_t thread;
    struct ticket_key theirs;
    assert_int_equal(pthread_create(&thread, NULL, rotate, &theirs), 0);
    pthread_join(thread, NULL);
    assert_memory_equal(ticket_key_for_sealing(now_ns), &theirs, sizeof theirs);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_key_seals_for_one_period_and_opens_for_two),
        cmocka_unit_test(a_quiet_spell_does_not_prolong_a_key),
        cmocka_unit_test(threads_agree_on_the_key),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
