#include "load/model/stages.h"

double stages_level_at(const struct stages *stages, uint64_t elapsed_ns)
{
    size_t low = 0, high = stages->count - 1;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (stages->items[middle].end_ns > elapsed_ns)
            high = middle;
        else
            low = middle + 1;
    }
    const struct stage *stage = &stages->items[low];
    if (elapsed_ns >= stage->end_ns)
        return stage->to;
    double done =
        (double)(elapsed_ns - stage->start_ns) / (double)(stage->end_ns - stage->start_ns);
    return stage->from + (stage->to - stage->from) * done;
}
