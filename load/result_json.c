#include "load/result_json.h"

#include "base/clock.h"
#include "base/memory.h"
#include "load/redact.h"
#include "sched/cpus.h"
#include "sched/io.h"

#include <jansson.h>
#include <stdio.h>
#include <sys/utsname.h>

enum { FORMAT = 1, REAL_DIGITS = 15 };

/* jansson gives NULL only when memory is out, since all the strings here are ASCII. */
static void put(json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new(object, key, value) < 0)
        must(NULL);
}

static void append(json_t *array, json_t *value)
{
    if (json_array_append_new(array, value) < 0)
        must(NULL);
}

static json_t *count(uint64_t number)
{
    return json_integer((json_int_t)number);
}

static json_t *milliseconds(uint64_t duration_ns)
{
    return json_real((double)duration_ns / (double)MILLISECOND);
}

static json_t *seconds(uint64_t duration_ns)
{
    return duration_ns == NEVER ? json_null() : json_real((double)duration_ns / (double)SECOND);
}

static json_t *target_rate(double rate)
{
    return rate > 0 ? json_real(rate) : json_null();
}

static json_t *latency_json(const struct histogram *histogram)
{
    static const struct {
        const char *name;
        double percent;
    } percentiles[] = {{"p50", 50}, {"p75", 75}, {"p90", 90}, {"p99", 99}, {"p99.9", 99.9}};
    json_t *json = json_object();
    put(json, "count", count(histogram->count));
    put(json, "min", milliseconds(histogram->min_ns));
    put(json, "mean", milliseconds(histogram_mean(histogram)));
    for (size_t i = 0; i < COUNT_OF(percentiles); i++)
        put(json, percentiles[i].name,
            milliseconds(histogram_percentile(histogram, percentiles[i].percent)));
    put(json, "max", milliseconds(histogram->max_ns));
    return json;
}

static json_t *histogram_json(const struct histogram *histogram)
{
    json_t *buckets = json_array();
    for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++)
        if (histogram->buckets[i] > 0)
            append(buckets, json_pack("[oo]", count(histogram_bucket_start(i)),
                                      count(histogram->buckets[i])));
    return json_pack("{si so so sf so}", "digits", HISTOGRAM_DIGITS, "min",
                     count(histogram->min_ns), "max", count(histogram->max_ns), "sum",
                     histogram->sum_ns, "buckets", buckets);
}

static json_t *each_latency(const struct tally *tally, json_t *(*render)(const struct histogram *))
{
    return json_pack("{so so so}", "response", render(&tally->response), "service",
                     render(&tally->service), "wait", render(&tally->wait));
}

static void add_count(json_t *counts, const char *key, uint64_t more)
{
    if (more > 0)
        put(counts, key, count((uint64_t)json_integer_value(json_object_get(counts, key)) + more));
}

static json_t *statuses_json(const uint64_t *statuses, const char *prefix, unsigned least)
{
    json_t *json = json_object();
    for (unsigned status = least; status < STATUS_LIMIT; status++) {
        char key[32];
        (void)snprintf(key, sizeof key, "%s%u", prefix, status);
        add_count(json, key, statuses[status]);
    }
    return json;
}

static json_t *errors_json(const struct tally *tally)
{
    json_t *json = statuses_json(tally->bad_statuses, "status_", LEAST_FAILING_STATUS);
    for (enum cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++)
        add_count(json, cause_info(cause)->class_name, tally->causes[cause].count);
    return json;
}

static json_t *with_figures(json_t *json, const struct figures *figures)
{
    const struct tally *tally = &figures->tally;
    put(json, "duration_s", seconds(figures_duration(figures)));
    put(json, "rate",
        json_pack("{so sf sf}", "target", target_rate(figures->target_rate), "sent",
                  figures_sent_rate(figures), "ok", figures_ok_rate(figures)));
    put(json, "ops",
        json_pack("{so so so so so so}", "total", count(tally_total(tally)), "ok", count(tally->ok),
                  "failed", count(tally->failed), "skipped", count(tally->skipped), "cut_off",
                  count(tally->cut_off), "unsent", count(tally->unsent)));
    put(json, "attempts",
        json_pack("{so so so}", "total", count(tally->attempts_ok + tally->attempts_failed), "ok",
                  count(tally->attempts_ok), "failed", count(tally->attempts_failed)));
    put(json, "status", statuses_json(tally->statuses, "", 0));
    put(json, "errors", errors_json(tally));
    put(json, "bytes",
        json_pack("{so so}", "sent", count(tally->bytes_sent), "body_received",
                  count(tally->body_bytes_received)));
    put(json, "connections",
        json_pack("{so so}", "opened", count(tally->connections_opened), "stale",
                  count(tally->resent)));
    put(json, "latency_ms", each_latency(tally, latency_json));
    return json;
}

static json_t *phase_json(const struct phase_result *phase)
{
    json_t *by_op = json_object();
    for (size_t i = 0; i < phase->ops.count; i++) {
        json_t *op = with_figures(json_object(), &phase->ops.items[i].figures);
        put(op, "histograms_ns", each_latency(&phase->ops.items[i].figures.tally, histogram_json));
        put(by_op, phase->ops.items[i].name, op);
    }
    json_t *json = with_figures(json_pack("{ss}", "name", phase->name), &phase->all);
    put(json, "by_op", by_op);
    return json;
}

static json_t *phases_json(const struct result *result)
{
    json_t *json = json_array();
    for (size_t i = 0; i < result->phases.count; i++)
        append(json, phase_json(&result->phases.items[i]));
    return json;
}

static json_t *warnings_json(const struct result *result)
{
    json_t *json = json_array();
    for (size_t i = 0; i < result->warning_count; i++)
        append(json, json_pack("{ss ss}", "code", result->warnings[i].code, "text",
                               result->warnings[i].problem.text));
    return json;
}

static json_t *series_json(const struct series *series)
{
    json_t *points = json_array();
    for (unsigned i = 0; i < series->count; i++) {
        const struct series_point *point = &series->points[i];
        double mean_ns = point->response_sum_ns / (double)MAX(point->ok + point->failed, 1);
        append(points, json_pack("{so so so so}", "ok", count(point->ok), "failed",
                                 count(point->failed), "mean_ms", milliseconds((uint64_t)mean_ns),
                                 "max_ms", milliseconds(point->response_max_ns)));
    }
    return json_pack("{so so}", "interval_s", count(UINT64_C(1) << series->doublings), "points",
                     points);
}

static json_t *headers_json(const struct load_options *options)
{
    json_t *json = json_array();
    for (size_t i = 0; i < options->headers.count; i++) {
        TEXT(line);
        redact_field(&line, &options->headers.items[i]);
        append(json, json_string(line.data));
    }
    return json;
}

static void put_request(json_t *json, const struct plan *plan, const struct load_options *options)
{
    TEXT(url);
    redact_url(&url, &plan->url);
    put(json, "url", json_string(url.data));
    put(json, "method",
        json_stringn(plan->op.request.head.method.data, plan->op.request.head.method.size));
    put(json, "headers", headers_json(options));
    put(json, "body_bytes", count(plan->op.request.body.size));
    put(json, "keepalive", json_boolean(!plan->op.request.head.closes));
    put(json, "insecure", json_boolean(options->tls.insecure));
}

static void put_protocol(json_t *json, const struct workload *workload)
{
    bool h2 = workload_is_h2(workload);
    put(json, "protocol", json_string(http_version_name(workload->endpoint.version)));
    put(json, "streams", h2 && !workload->streams_as_needed ? count(workload->depth) : json_null());
    put(json, "pipeline", h2 ? json_null() : count(workload->depth));
}

static json_t *settings_json(const struct plan *plan, const struct load_options *options)
{
    const struct workload *workload = &plan->workload;
    const struct phase *phase = workload_last_phase(workload);
    bool exact = !phase->elastic;
    json_t *json = json_object();
    put_request(json, plan, options);
    put(json, "workers", count(workload->workers));
    put(json, "connections", exact ? count(phase->concurrency / workload->depth) : json_null());
    put_protocol(json, workload);
    put(json, "duration_s", seconds(options->cycles ? NEVER : options->duration_ns));
    put(json, "ops", options->cycles ? count(options->cycles) : json_null());
    put(json, "rate", target_rate(options->rate));
    put(json, "arrivals",
        json_string(phase->arrivals == ARRIVALS_POISSON ? "poisson" : "constant"));
    put(json, "seed", count(workload->seed));
    put(json, "warmup_s", seconds(options->warmup_ns));
    put(json, "grace_s", seconds(workload->grace_ns));
    put(json, "timeout_s", seconds(workload->timeout_ns));
    put(json, "deadline_s", seconds(workload->deadline_ns));
    return json;
}

/* A name that is not UTF-8 becomes null. */
static json_t *machine_json(void)
{
    struct utsname system = {0};
    uname(&system);
    return json_pack("{so? so? so? si ss ss}", "host", json_string(system.nodename), "kernel",
                     json_string(system.release), "architecture", json_string(system.machine),
                     "cpus", (int)cpus_available(), "io", io_backend(), "weft", WEFT_VERSION);
}

static json_t *time_json(time_t time)
{
    char text[32];
    return json_stringn(text,
                        strftime(text, sizeof text, "%FT%TZ", gmtime_r(&time, &(struct tm){0})));
}

json_t *result_to_json(const struct result *result)
{
    json_t *json =
        json_pack("{si ss so}", "format", FORMAT, "outcome", outcome_name(result->outcome),
                  "started_at", time_json((time_t)(result->started_at_ns / SECOND)));
    with_figures(json, &result->all);
    put(json, "warnings", warnings_json(result));
    put(json, "settings", result->settings ? json_incref(result->settings) : json_object());
    put(json, "machine", machine_json());
    put(json, "series", series_json(&result->series));
    put(json, "phases", phases_json(result));
    return json;
}

void result_document_write(struct text *into, const json_t *document)
{
    char *dump = must(json_dumps(document, JSON_REAL_PRECISION(REAL_DIGITS)));
    text_format(into, "%s\n", dump);
    free(dump);
}

void result_write_json(struct text *into, const struct result *result, const struct plan *plan,
                       const struct load_options *options)
{
    json_auto_t *json = result_to_json(result);
    put(json, "settings", settings_json(plan, options));
    result_document_write(into, json);
}
