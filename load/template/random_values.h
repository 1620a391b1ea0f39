/* Random values for templates. Each follows from the state of `random` alone. */
#pragma once

#include "base/random.h"

#include <stddef.h>

/* From 0 to `most`, both included. */
uint64_t generate_uniform(struct random *random, uint64_t most);

struct zipf {
    uint64_t most;
    double exponent;
    double least_area, most_area;
};

/* `exponent` is not negative. */
struct zipf zipf_prepare(uint64_t most, double exponent);

/* From 0 to `most`: n with a weight of 1 / (n + 1)^exponent. Its cost is the same for any range. */
uint64_t generate_zipf(struct random *random, const struct zipf *zipf);

enum { UUID_SIZE = 36 };

/* Version 4. */
void generate_uuid(struct random *random, char into[static UUID_SIZE]);

/* Letters and digits. */
void generate_text(struct random *random, char *into, size_t size);
