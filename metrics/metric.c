#include "metrics/metric.h"

#include "metrics/registry.h"

#include <assert.h>

static inline bool is_histogram(const struct metric *metric)
{
    return family_info(metric->family)->type == METRIC_TYPE_HISTOGRAM;
}

void metric_add(struct metric *metric, int64_t amount)
{
    assert(!is_histogram(metric) && !family_info(metric->family)->variant);
    cells_add(&metric->cells, 0, amount);
}

void metric_count(struct metric *metric, unsigned variant)
{
    assert(variant < family_info(metric->family)->variant->count);
    cells_add(&metric->cells, variant, 1);
}

void metric_observe(struct metric *metric, uint64_t duration_ns)
{
    assert(is_histogram(metric));
    cells_observe(&metric->cells, duration_ns);
}

void metric_set_exemplar(struct metric *metric, uint64_t duration_ns, struct slice trace_id)
{
    assert(is_histogram(metric));
    exemplars_set(&metric->exemplars, duration_ns, trace_id);
}

void metric_set(struct metric *metric, double value)
{
    metric->set_value = value;
}
