#include "load/result/result_json.h"

#include "load/result/stats_json.h"
#include "load/util/json_build.h"
#include "sched/io.h"
#include "sched/primitives/cpus.h"

#include <inttypes.h>
#include <math.h>
#include <sys/utsname.h>

enum { REAL_DIGITS = 15 };

static json_t *time_json(uint64_t time_ns)
{
    char text[32];
    time_t time = (time_t)(time_ns / SECOND);
    (void)strftime(text, sizeof text, "%FT%T", gmtime_r(&time, &(struct tm){0}));
    return json_sprintf("%s.%09" PRIu64 "Z", text, time_ns % SECOND);
}

static bool is_unused(const struct period_stats *op)
{
    return op_stats_total(&op->stats) == 0 && op->stats.attempts_failed == 0;
}

static bool have_same_frame(const struct period_stats *a, const struct period_stats *b)
{
    return a->start_ns == b->start_ns && a->planned_ns == b->planned_ns &&
           a->sending_ns == b->sending_ns && a->target_rate == b->target_rate;
}

/* A short phase may leave thousands of ops unused, which can share one object. */
static json_t *by_op_json(const struct phase_result *phase)
{
    json_t *by_op = json_object(), *unused_json = NULL;
    const struct period_stats *unused = NULL;
    for (size_t i = 0; i < phase->ops.count; i++) {
        const struct period_stats *op = &phase->ops.items[i].figures;
        bool is_group = phase->ops.items[i].is_group;
        bool is_alike = !is_group && unused && is_unused(op) && have_same_frame(op, unused);
        json_t *json = is_alike ? json_incref(unused_json) : per_op_stats_to_json(op);
        if (is_group) {
            json_put(json, "parallel", json_true());
        } else if (is_unused(op)) {
            unused = op;
            unused_json = json;
        }
        json_put(by_op, phase->ops.items[i].name, json);
    }
    return by_op;
}

static json_t *phase_json(const struct phase_result *phase)
{
    json_t *json =
        json_pack("{so sb}", "name", json_text(phase->name), "background", phase->background);
    period_stats_put(json, &phase->all, OF_OPS | OF_STANZAS);
    phase_stanzas_put(json, phase);
    json_put(json, "by_op", by_op_json(phase));
    return json;
}

static json_t *part_json(const struct result_part *part)
{
    return json_pack("{so so so}", "shard", json_count(part->shard), "started_at",
                     time_json(part->started_at_ns), "host", json_text(part->host));
}

static json_t *warning_json(const struct result_warning *warning)
{
    return json_pack("{so so}", "code", json_text(warning->code), "text",
                     json_text(warning->problem.text));
}

static json_t *stop_json(const struct result_stop *stop)
{
    return json_pack("{so so sb}", "phase", json_text(stop->phase), "text", json_text(stop->text),
                     "fails", stop->fails);
}

static json_t *control_json(const struct control_change *change)
{
    return json_pack("{so so so sf}", "at_s", json_seconds(change->at_ns), "phase",
                     json_text(change->phase), "control", json_text(change->control), "value",
                     change->value);
}

static json_t *threshold_json(const struct threshold_result *checked)
{
    return json_pack("{so so sb}", "threshold", json_text(checked->threshold), "values",
                     json_text(checked->values), "met", checked->met);
}

static json_t *trial_json(const struct search_trial *trial)
{
    return json_pack("{sf sf sf so so so sb sb sb}", "rate", trial->rate, "ok_rate", trial->ok_rate,
                     "error_rate", trial->error_rate, "p50_ms", json_milliseconds(trial->p50_ns),
                     "p90_ms", json_milliseconds(trial->p90_ns), "p99_ms",
                     json_milliseconds(trial->p99_ns), "kept_up", trial->kept_up, "met", trial->met,
                     "confirmation", trial->is_confirmation);
}

static json_t *point_json(const struct series_point *point)
{
    double mean_ns = point->response_sum_ns / (double)MAX(point->ok + point->failed, 1);
    json_t *json = json_object();
    json_put(json, "ok", json_count(point->ok));
    json_put(json, "failed", json_count(point->failed));
    json_put(json, "mean_ms", json_milliseconds((uint64_t)mean_ns));
    json_put(json, "p50_ms", json_milliseconds(series_point_percentile(point, 50)));
    json_put(json, "p90_ms", json_milliseconds(series_point_percentile(point, 90)));
    json_put(json, "p99_ms", json_milliseconds(series_point_percentile(point, 99)));
    json_put(json, "max_ms", json_milliseconds(point->response_max_ns));
    json_put(json, "buckets_ns", buckets_to_json(&point->buckets, coarse_bucket_start));
    return json;
}

#define LIST_JSON(items, count, render)               \
    ({                                                \
        json_t *list_ = json_array();                 \
        for (size_t i_ = 0; i_ < (count); i_++)       \
            json_append(list_, render(&(items)[i_])); \
        list_;                                        \
    })

#define PUT_LIST(object, key, array, render) \
    json_put(object, key, LIST_JSON((array).items, (array).count, render))

/* A mean over the point's time, without the noise that adding up its parts has left. */
static json_t *level_json(double area, double seconds)
{
    return json_rate(seconds > 0 ? round(area / seconds * 1e6) / 1e6 : 0);
}

static json_t *series_json(const struct result *result)
{
    const struct series *series = &result->series;
    json_t *points = LIST_JSON(series->points, series->count, point_json);
    for (unsigned i = 0; i < series->count && !series->lacks_asked; i++) {
        const struct load_area *asked = &series->points[i].asked;
        double seconds = result_point_seconds(result, i);
        json_put(json_array_get(points, i), "users", level_json(asked->user_seconds, seconds));
        json_put(json_array_get(points, i), "target_rate", level_json(asked->due_ops, seconds));
    }
    return json_pack("{so so}", "interval_s", json_count(UINT64_C(1) << series->doublings),
                     "points", points);
}

static json_t *search_json(const struct result *result)
{
    if (!result->is_search)
        return json_null();
    json_t *json = json_pack("{sb}", "generator_limited", result->generator_limited);
    PUT_LIST(json, "trials", result->trials, trial_json);
    return json;
}

static json_t *shard_json(const struct result *result)
{
    bool is_several = result->shard_count > 1 && result->parts.count > 1;
    return json_pack("{so so}", "index", is_several ? json_null() : json_count(result->shard),
                     "count", json_count(result->shard_count));
}

static json_t *machine_json(const struct result *result)
{
    json_t *recorded = json_object_get(result->document, "machine");
    if (recorded)
        return json_incref(recorded);
    struct utsname system = {0};
    uname(&system);
    return json_pack("{so so so si ss ss}", "host", json_text(system.nodename), "kernel",
                     json_text(system.release), "architecture", json_text(system.machine), "cpus",
                     (int)cpus_available(), "io", io_backend(), "weft", WEFT_VERSION);
}

void result_put_thresholds(json_t *document, const struct result *result)
{
    PUT_LIST(document, "thresholds", result->threshold_results, threshold_json);
}

static void put_findings(json_t *json, const struct result *result)
{
    json_put(json, "warnings", LIST_JSON(result->warnings, result->warning_count, warning_json));
    PUT_LIST(json, "stops", result->stops, stop_json);
    PUT_LIST(json, "controls", result->controls, control_json);
    result_put_thresholds(json, result);
    json_put(json, "max_rate", json_rate(result->max_rate));
    json_put(json, "search", search_json(result));
    if (result->replay)
        json_put(json, "replay", replay_stats_to_json(result->replay));
}

json_t *result_to_json(const struct result *result)
{
    json_t *json = json_pack("{si ss so so}", "format", RESULT_FORMAT, "outcome",
                             outcome_name(result->outcome), "started_at",
                             time_json(result->started_at_ns), "shard", shard_json(result));
    PUT_LIST(json, "parts", result->parts, part_json);
    period_stats_put(json, &result->all, OF_OPS | OF_STANZAS);
    put_findings(json, result);
    json_put(json, "settings", result->settings ? json_incref(result->settings) : json_object());
    json_put(json, "machine", machine_json(result));
    json_put(json, "series", series_json(result));
    PUT_LIST(json, "phases", result->phases, phase_json);
    return json;
}

void result_document_write(struct text *into, const json_t *document)
{
    char *dump = must(json_dumps(document, JSON_REAL_PRECISION(REAL_DIGITS)));
    text_format(into, "%s\n", dump);
    free(dump);
}
