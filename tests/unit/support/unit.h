/* cmocka, after the headers that it needs, and what every unit test shares. */
#pragma once

#include "base/slice.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

/* cmocka 1.1 lacks the replacements for the assertions that 2.0 deprecates. */
#define CMOCKA_DISABLE_DEPRECATION_WARNINGS
#include <cmocka.h>

#define TEST(name) static void name(__attribute__((unused)) void **state)

#define assert_slice_equal(actual, expected)                                 \
    do {                                                                     \
        struct slice actual_ = (actual);                                     \
        if (!slice_equals(actual_, slice_of(expected)))                      \
            fail_msg("\"%.*s\" != \"%s\"", SLICE_FORMAT(actual_), expected); \
    } while (0)
