#include "load/template/random_values.h"

#include <math.h>

uint64_t generate_uniform(struct random *random, uint64_t most)
{
    return most == UINT64_MAX ? random_next(random) : random_below(random, most + 1);
}

/* Under x^-exponent, from 1 to `x`. expm1 and log1p keep an exponent close to 1 exact. */
static double area_up_to(double x, double exponent)
{
    double power = 1 - exponent;
    return power == 0 ? log(x) : expm1(power * log(x)) / power;
}

static double area_ends_at(double area, double exponent)
{
    double power = 1 - exponent;
    return exp(power == 0 ? area : log1p(fmax(power * area, -1)) / power);
}

struct zipf zipf_prepare(uint64_t most, double exponent)
{
    return (struct zipf){most, exponent, area_up_to(1.5, exponent) - 1,
                         area_up_to((double)most + 1.5, exponent)};
}

/* Rejection-inversion. The curve is convex, so the strip under it around a rank is a little larger
 * than the rank's weight: pick a point by area, and pick again if it falls in the excess. */
uint64_t generate_zipf(struct random *random, const struct zipf *zipf)
{
    /* From here on the excess is smaller than the rounding errors in finding it. */
    const double exact_rank = 1e5;
    for (;;) {
        double area =
            zipf->least_area + random_fraction(random) * (zipf->most_area - zipf->least_area);
        double x = area_ends_at(area, zipf->exponent), rank = fmax(round(x), 1);
        if (rank == 1 || rank > exact_rank ||
            area >= area_up_to(rank + 0.5, zipf->exponent) - pow(rank, -zipf->exponent))
            return rank - 1 < (double)zipf->most ? (uint64_t)(rank - 1) : zipf->most;
    }
}

void generate_uuid(struct random *random, char into[static UUID_SIZE])
{
    static const char form[] = "xxxxxxxx-xxxx-4xxx-vxxx-xxxxxxxxxxxx";
    unsigned __int128 bits = random_next(random);
    bits = bits << 64 | random_next(random);
    for (size_t i = 0; i < UUID_SIZE; i++) {
        into[i] = form[i];
        if (form[i] == 'x' || form[i] == 'v') {
            into[i] = "0123456789abcdef"[form[i] == 'x' ? bits & 15 : 8 | (bits & 3)];
            bits >>= 4;
        }
    }
}

void generate_text(struct random *random, char *into, size_t size)
{
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
    enum { LETTERS_PER_DRAW = 8 };
    uint64_t bits = 0;
    for (size_t i = 0; i < size; i++) {
        if (i % LETTERS_PER_DRAW == 0)
            bits = random_next(random);
        unsigned __int128 scaled = (unsigned __int128)bits * (sizeof letters - 1);
        into[i] = letters[scaled >> 64];
        bits = (uint64_t)scaled;
    }
}
