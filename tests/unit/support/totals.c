#include "tests/unit/support/totals.h"

#include "metrics/registry.h"

int64_t metric_total(const struct metric *metric)
{
    const struct cells *cells = &metric->cells;
    if (family_info(metric->family)->type == METRIC_TYPE_HISTOGRAM) {
        struct distribution distribution;
        cells_distribution(cells, &distribution);
        return (int64_t)distribution.count;
    }
    int64_t total = (int64_t)metric->set_value;
    for (unsigned variant = 0; (variant = cells_next_variant(cells, variant)) != NO_VARIANT;
         variant++)
        total += cells_sum(cells, variant);
    return total;
}
