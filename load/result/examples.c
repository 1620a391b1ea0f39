#include "load/result/examples.h"

#include "base/memory.h"

#include <string.h>

void examples_release(struct examples *examples)
{
    for (size_t i = 0; i < examples->count; i++) {
        free((char *)examples->items[i].check);
        free((char *)examples->items[i].detail);
    }
    free(examples->items);
    *examples = (struct examples){0};
}

static bool is_same_check(const struct op_example *a, const struct op_example *b)
{
    return a->cause == b->cause && a->status == b->status &&
           strcmp(a->check ?: "", b->check ?: "") == 0;
}

void examples_add(struct examples *examples, const struct op_example *example)
{
    unsigned of_check = 0;
    for (size_t i = 0; i < examples->count; i++) {
        if (!is_same_check(&examples->items[i], example))
            continue;
        if (strcmp(examples->items[i].detail, example->detail) == 0) {
            examples->items[i].count += example->count;
            return;
        }
        of_check++;
    }
    if (of_check == EXAMPLES_PER_CHECK || examples->count == EXAMPLES_LIMIT)
        return;
    examples->items = must(reallocarray(examples->items, examples->count + 1, sizeof *example));
    struct op_example *copy = &examples->items[examples->count++];
    *copy = *example;
    copy->check = example->check ? must(strdup(example->check)) : NULL;
    copy->detail = must(strdup(example->detail));
}

void examples_merge(struct examples *into, const struct examples *from)
{
    for (size_t i = 0; i < from->count; i++)
        examples_add(into, &from->items[i]);
}

unsigned examples_rank(const struct examples *examples, size_t index)
{
    unsigned rank = 0;
    for (size_t i = 0; i < index; i++)
        rank += is_same_check(&examples->items[i], &examples->items[index]);
    return rank;
}
