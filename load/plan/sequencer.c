#include "load/plan/sequencer.h"

#include "base/memory.h"

/* One appearance of an op. It stands at numerator/denominator. */
struct copy {
    unsigned numerator, denominator;
    unsigned rank;
};

static int compare_copies(const void *left, const void *right)
{
    const struct copy *a = left, *b = right;
    uint64_t a_place = (uint64_t)a->numerator * b->denominator,
             b_place = (uint64_t)b->numerator * a->denominator;
    if (a_place != b_place)
        return a_place < b_place ? -1 : 1;
    return (a->rank > b->rank) - (a->rank < b->rank);
}

void sequencer_arrange(enum sequencer sequencer, const struct op_ratio *ratios, size_t count,
                       struct phase *phase, struct arena *arena)
{
    size_t length = 0;
    for (size_t i = 0; i < count; i++)
        length += ratios[i].ratio;

    ARENA(scratch, 256);
    struct copy *copies = must(arena_array(&scratch, length, sizeof *copies)), *next = copies;
    for (unsigned rank = 0; rank < count; rank++)
        for (unsigned j = 0; j < ratios[rank].ratio; j++)
            *next++ = (struct copy){sequencer == SEQUENCER_CONCAT ? 0 : j,
                                    sequencer == SEQUENCER_INTERVAL ? ratios[rank].ratio : 1, rank};
    qsort(copies, length, sizeof *copies, compare_copies);

    phase->sequence.items = must(arena_array(arena, length, sizeof *phase->sequence.items));
    phase->sequence.count = length;
    for (size_t i = 0; i < length; i++)
        phase->sequence.items[i] = ratios[copies[i].rank].op;
}
