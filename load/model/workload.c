#include "load/model/workload.h"

struct stanza_plan phase_stanza(const struct phase *phase, uint64_t stanza)
{
    if (phase->stanzas.count > 0)
        return phase->stanzas.items[stanza % phase->stanzas.count];
    return (struct stanza_plan){phase->flow, .length = (unsigned)phase->sequence.count};
}

uint64_t phase_first_cycle(const struct phase *phase, uint64_t stanza)
{
    return stanza / phase_round(phase) * phase->sequence.count + phase_stanza(phase, stanza).offset;
}

struct cycle_range phase_cycles_of(const struct phase *phase, uint64_t unit)
{
    if (!phase->flow)
        return (struct cycle_range){unit, MIN(unit + 1, phase->cycles)};
    uint64_t first = phase_first_cycle(phase, unit);
    return (struct cycle_range){first,
                                MIN(first + phase_stanza(phase, unit).length, phase->cycles)};
}

uint64_t phase_unit_count(const struct phase *phase)
{
    if (!phase->flow || phase->cycles == UNLIMITED)
        return phase->cycles;
    uint64_t count = phase->cycles / phase->sequence.count * phase_round(phase);
    while (phase_first_cycle(phase, count) < phase->cycles)
        count++;
    return count;
}
