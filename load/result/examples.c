#include "load/result/examples.h"

#include "base/memory.h"

#include <string.h>

void samples_release(struct samples *samples)
{
    for (size_t i = 0; i < samples->count; i++) {
        free((char *)samples->items[i].check);
        free((char *)samples->items[i].detail);
    }
    free(samples->items);
    *samples = (struct samples){0};
}

static bool is_same_check(const struct op_sample *a, const struct op_sample *b)
{
    return a->cause == b->cause && a->status == b->status &&
           strcmp(a->check ?: "", b->check ?: "") == 0;
}

void samples_add(struct samples *samples, const struct op_sample *sample)
{
    unsigned of_check = 0;
    for (size_t i = 0; i < samples->count; i++) {
        if (!is_same_check(&samples->items[i], sample))
            continue;
        if (strcmp(samples->items[i].detail, sample->detail) == 0) {
            samples->items[i].count += sample->count;
            return;
        }
        of_check++;
    }
    if (of_check == SAMPLES_A_CHECK || samples->count == SAMPLES_LIMIT)
        return;
    samples->items = must(reallocarray(samples->items, samples->count + 1, sizeof *sample));
    struct op_sample *copy = &samples->items[samples->count++];
    *copy = *sample;
    copy->check = sample->check ? must(strdup(sample->check)) : NULL;
    copy->detail = must(strdup(sample->detail));
}

void samples_merge(struct samples *into, const struct samples *from)
{
    for (size_t i = 0; i < from->count; i++)
        samples_add(into, &from->items[i]);
}

unsigned samples_rank(const struct samples *samples, size_t index)
{
    unsigned rank = 0;
    for (size_t i = 0; i < index; i++)
        rank += is_same_check(&samples->items[i], &samples->items[index]);
    return rank;
}
