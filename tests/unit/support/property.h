/* Tests that hold random cases against a simple model. */
#pragma once

#include "tests/unit/support/unit.h"

#include "base/random.h"

/* Calls `check` with one seed after another, from WEFT_SEED or else 1, and prints the one that
 * fails. WEFT_ROUNDS replaces `rounds`. */
void check_property(void (*check)(struct random *random), uint64_t rounds);

/* The teardown that does the printing. */
int property_end(void **state);

#define PROPERTY(name, rounds)                       \
    static void name##_round(struct random *random); \
    TEST(name)                                       \
    {                                                \
        check_property(name##_round, rounds);        \
    }                                                \
    static void name##_round(struct random *random)

#define property_test(name) cmocka_unit_test_teardown(name, property_end)

#define PICK(random, words) ((words)[random_below(random, COUNT_OF(words))])

/* Below 2^bits, and as likely to have any number of digits as another. */
static inline uint64_t random_magnitude(struct random *random, unsigned bits)
{
    return random_below(random, UINT64_C(1) << random_below(random, bits + 1));
}
