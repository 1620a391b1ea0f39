/* Numbers as they are written, compared by all their digits. */
#pragma once

#include "base/slice.h"

/* Its value is 0.DIGITS times ten to the exponent. It points into the text. */
struct decimal {
    int sign;            /* -1, 0 or 1 */
    struct slice digits; /* with no 0 at either end, and perhaps with the point among them */
    int64_t exponent;
};

/* Takes a sign, digits with a point, and an exponent, as in -1.50e3. */
MUST_CHECK bool decimal_parse(struct slice text, struct decimal *decimal);

/* Below, at or above 0. */
int decimal_compare(struct decimal a, struct decimal b);
