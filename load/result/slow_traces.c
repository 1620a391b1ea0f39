#include "load/result/slow_traces.h"

#include "base/memory.h"

void slow_traces_release(struct slow_traces *traces)
{
    free(traces->items);
    *traces = (struct slow_traces){0};
}

void slow_traces_add(struct slow_traces *traces, const struct slow_trace *trace)
{
    if (!traces->items)
        traces->items = must(calloc(SLOW_TRACE_LIMIT, sizeof *traces->items));
    size_t place = traces->count;
    while (place > 0 && traces->items[place - 1].service_ns < trace->service_ns)
        place--;
    if (place == SLOW_TRACE_LIMIT)
        return;
    traces->count = MIN(traces->count + 1, SLOW_TRACE_LIMIT);
    for (size_t i = traces->count - 1; i > place; i--)
        traces->items[i] = traces->items[i - 1];
    traces->items[place] = *trace;
}

void slow_traces_merge(struct slow_traces *into, const struct slow_traces *from)
{
    for (size_t i = 0; i < from->count; i++)
        slow_traces_add(into, &from->items[i]);
}
