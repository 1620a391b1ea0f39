#include "server/admin/stats.h"

#include "base/strings/json_text.h"
#include "metrics/collect.h"
#include "metrics/process.h"
#include "sched/runtime.h"

#include <inttypes.h>
#include <math.h>

static const enum metric_family families[] = {
    METRIC_REQUESTS,
    METRIC_REQUESTS_FAILED,
    METRIC_REQUEST_ERRORS,
    METRIC_REQUEST_DURATION,
    METRIC_REQUESTS_IN_FLIGHT,
    METRIC_SCHED_BUSY,
    METRIC_SCHED_SWITCHES,
    METRIC_SCHED_STEALS,
    METRIC_UPSTREAM_ATTEMPTS,
    METRIC_UPSTREAM_SERVER_UP,
    METRIC_UPSTREAM_SERVER_DRAINING,
    METRIC_UPSTREAM_SERVER_IN_FLIGHT,
    METRIC_UPSTREAM_HEALTH_CHECKS,
    METRIC_CACHE_REQUESTS,
    METRIC_CACHE_BYTES,
    METRIC_CACHE_CAPACITY,
    METRIC_CACHE_ENTRIES,
    METRIC_CACHE_EVICTIONS,
    METRIC_CONNECTIONS_OPEN,
    METRIC_TCP_CONNECTIONS,
    METRIC_TCP_CONNECTIONS_OPEN,
    METRIC_TCP_ERRORS,
    METRIC_TCP_RECEIVED,
    METRIC_TCP_SENT,
    METRIC_CONFIG_RELOADS,
    METRIC_BUILD_INFO,
};

struct writer {
    struct collector collector;
    struct text *page;
    const char *separator;
};

static void add_labels(struct text *page, const struct series *series)
{
    text_add(page, SLICE("{"));
    for (size_t i = 0; i < series->label_count; i++) {
        text_format(page, "%s\"%s\": ", i ? ", " : "", series->labels[i].name);
        text_add_json(page, series->labels[i].value);
    }
    text_add(page, SLICE("}"));
}

/* Those that are not empty, under the numbers of their native bounds. */
static void add_buckets(struct text *page, const struct distribution *distribution)
{
    uint64_t counts[NATIVE_BOUND_COUNT + 1];
    buckets_to_native(distribution->buckets, counts);
    const char *separator = "";
    text_add(page, SLICE("{"));
    for (int i = 0; i <= NATIVE_BOUND_COUNT; i++) {
        if (counts[i] == 0)
            continue;
        text_format(page, "%s\"%d\": %" PRIu64, separator, FIRST_NATIVE_BOUND + i, counts[i]);
        separator = ", ";
    }
    text_add(page, SLICE("}"));
}

static bool is_worth_showing(const struct series *series)
{
    if (series->distribution)
        return series->distribution->count > 0;
    return series->family->type == METRIC_TYPE_GAUGE || series->value != 0;
}

static void add_series(struct collector *collector, const struct series *series)
{
    struct writer *writer = CONTAINER_OF(collector, struct writer, collector);
    struct text *page = writer->page;
    if (!is_worth_showing(series))
        return;
    text_format(page, "%s\n  [\"%s\", ", writer->separator, series->family->name);
    add_labels(page, series);
    text_add(page, SLICE(", "));
    if (series->distribution)
        add_buckets(page, series->distribution);
    else
        text_format(page, "%.16g", series->value);
    text_add(page, SLICE("]"));
    writer->separator = ",";
}

static void add_process(struct collector *collector)
{
    for (const struct process_family *family = process_families; family->read; family++) {
        struct series series = {.family = &family->info, .value = family->read()};
        if (!isnan(series.value))
            add_series(collector, &series);
    }
}

static void let_others_pass(void)
{
    IGNORE(fiber_safepoint());
}

int admin_show_stats(const struct admin_call *call)
{
    TEXT(page);
    text_format(&page,
                "{\"time_s\": %.6f, \"clock_s\": %.6f, \"ready\": %s, \"workers\": %u, "
                "\"schema\": %d, \"last_bound\": %d, \"series\": [",
                (double)clock_read(CLOCK_REALTIME) / SECOND,
                (double)clock_read(CLOCK_MONOTONIC) / SECOND,
                call->reloader->ready ? "true" : "false", runtime_workers(), NATIVE_SCHEMA,
                LAST_NATIVE_BOUND);
    struct writer writer = {{.take = add_series, .pause = let_others_pass}, &page, ""};
    runtime_collect_metrics();
    for (size_t i = 0; i < COUNT_OF(families); i++)
        TRY(metrics_collect_family(&writer.collector, families[i]));
    add_process(&writer.collector);
    text_add(&page, SLICE("\n]}\n"));
    return admin_send_json(call->exchange, &page);
}
