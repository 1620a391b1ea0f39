#include "load/result/result_read.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/strings/encoding.h"
#include "load/result/result_json.h"
#include "load/result/stats_read.h"

#include <ctype.h>

/* Of ops in a phase and of phases, as in a workload. */
enum { MOST_ITEMS = 4096 };

enum { FILE_LIMIT_MIB = 256, MOST_SHARDS = 1 << 24, MOST_DOUBLINGS = 32 };

#define LATEST_TIME_S (INT64_C(1) << 33)

static uint64_t read_time(struct json_reader *reader, const json_t *json, const char *key)
{
    struct tm fields = {0};
    const char *rest = strptime(read_text(reader, json, key), "%Y-%m-%dT%H:%M:%S", &fields);
    time_t time = timegm(&fields);
    uint64_t fraction_ns = 0, unit_ns = SECOND;
    if (rest && *rest == '.')
        while (isdigit((unsigned char)*++rest))
            fraction_ns += (uint64_t)(*rest - '0') * (unit_ns /= 10);
    bool is_sound = rest && strcmp(rest, "Z") == 0 && time >= 0 && time < LATEST_TIME_S;
    return reader_check(reader, is_sound, key) ? (uint64_t)time * SECOND + fraction_ns : 0;
}

static enum run_outcome read_outcome(struct json_reader *reader, const json_t *json)
{
    const char *name = read_text(reader, json, "outcome");
    enum run_outcome outcome = OUTCOME_COMPLETED;
    while (outcome < OUTCOME_INTERRUPTED && strcmp(name, outcome_name(outcome)) != 0)
        outcome++;
    reader_check(reader, strcmp(name, outcome_name(outcome)) == 0, "outcome");
    return outcome;
}

typedef void item_reader(struct json_reader *reader, const json_t *json, struct result *result);

static void read_each(struct json_reader *reader, const json_t *json, const char *key,
                      item_reader *read_item, struct result *result)
{
    const json_t *list = read_member(reader, json, key, JSON_ARRAY);
    for (size_t i = 0; i < json_array_size(list) && !reader->failed; i++)
        read_item(reader, json_array_get(list, i), result);
}

static void read_journeys(struct json_reader *reader, const json_t *json,
                          struct phase_result *phase)
{
    json_t *by_journey = json_object_get(json, "by_journey"), *journey;
    const char *name;
    if (!reader_check(reader, json_object_size(by_journey) <= MOST_ITEMS, "by_journey"))
        return;
    json_object_foreach(by_journey, name, journey)
        stanzas_read(reader, journey, journey_list_get(&phase->journeys, name));
}

static void read_phase(struct json_reader *reader, const json_t *json, struct result *result)
{
    json_t *by_op = read_member(reader, json, "by_op", JSON_OBJECT), *op_json;
    if (!reader_check(reader, json_object_size(by_op) <= MOST_ITEMS, "by_op") ||
        !reader_check(reader, result->phases.count < MOST_ITEMS, "phases"))
        return;
    struct phase_result *phase =
        result_new_phase(result, read_text(reader, json, "name"), json_object_size(by_op));
    phase->background = read_flag(reader, json, "background");

    struct per_op_stats *op = phase->ops.items;
    const char *name;
    json_object_foreach(by_op, name, op_json) {
        op->name = name;
        per_op_stats_read(reader, op_json, &op->figures);
        op->is_group = json_is_true(json_object_get(op_json, "parallel"));
        if (!op->is_group)
            op_stats_merge(&phase->all.stats, &op->figures.stats);
        op++;
    }
    stanzas_read(reader, json, &phase->all.stats);
    read_journeys(reader, json, phase);
    period_stats_read_frame(reader, json, &phase->all);
    op_stats_merge(&result->all.stats, &phase->all.stats);
}

static void read_part(struct json_reader *reader, const json_t *json, struct result *result)
{
    uint64_t limit = result->shard_count > 1 ? result->shard_count : MOST_SHARDS;
    unsigned shard = (unsigned)reader_below(reader, json_object_get(json, "shard"), limit, "shard");
    result_add_part(result, (struct result_part){shard, read_time(reader, json, "started_at"),
                                                 read_text(reader, json, "host")});
    result->shard = result->shard_count > 1 ? shard : 0;
}

static void read_warning(struct json_reader *reader, const json_t *json, struct result *result)
{
    result_warn(result, read_text(reader, json, "code"), "%s", read_text(reader, json, "text"));
}

static void read_stop(struct json_reader *reader, const json_t *json, struct result *result)
{
    result_add_stop(result, read_text(reader, json, "phase"), read_text(reader, json, "text"),
                    read_flag(reader, json, "fails"));
}

static void read_control(struct json_reader *reader, const json_t *json, struct result *result)
{
    double at_ns = read_amount(reader, json, "at_s") * SECOND;
    if (reader_check(reader, at_ns < (double)READER_MOST, "at_s"))
        result_add_control(result, (struct control_change){(uint64_t)at_ns,
                                                           read_text(reader, json, "phase"),
                                                           read_text(reader, json, "control"),
                                                           read_amount(reader, json, "value")});
}

static void read_threshold(struct json_reader *reader, const json_t *json, struct result *result)
{
    result_add_threshold(result, read_text(reader, json, "threshold"),
                         read_text(reader, json, "values"), read_flag(reader, json, "met"));
}

static void read_trial(struct json_reader *reader, const json_t *json, struct result *result)
{
    struct search_trial trial = {
        .rate = read_amount(reader, json, "rate"),
        .ok_rate = read_amount(reader, json, "ok_rate"),
        .error_rate = read_amount(reader, json, "error_rate"),
        .p50_ns = read_milliseconds(reader, json, "p50_ms"),
        .p90_ns = read_milliseconds(reader, json, "p90_ms"),
        .p99_ns = read_milliseconds(reader, json, "p99_ms"),
        .kept_up = !json_is_false(json_object_get(json, "kept_up")),
        .met = read_flag(reader, json, "met"),
        .is_confirmation = json_is_true(json_object_get(json, "confirmation")),
    };
    result_add_trial(result, trial);
}

static void read_point(struct json_reader *reader, const json_t *json, struct result *result)
{
    if (!reader_check(reader, result->series.count < SERIES_POINTS, "points"))
        return;
    struct series_point *point = series_append(&result->series);
    point->ok = read_count(reader, json, "ok");
    point->failed = read_count(reader, json, "failed");
    point->response_max_ns = read_milliseconds(reader, json, "max_ms");
    uint64_t count = buckets_read(reader, read_member(reader, json, "buckets_ns", JSON_ARRAY),
                                  &point->buckets, coarse_bucket_of, 0, READER_MOST);
    point->response_sum_ns = (double)read_milliseconds(reader, json, "mean_ms") * (double)count;
    reader_check(reader, count == point->ok + point->failed, "buckets_ns");

    double seconds = result_point_seconds(result, result->series.count - 1);
    if (json_object_get(json, "users"))
        point->asked = (struct load_area){read_rate(reader, json, "users") * seconds,
                                          read_rate(reader, json, "target_rate") * seconds};
    else
        result->series.lacks_asked = true;
}

static void read_series(struct json_reader *reader, const json_t *document, struct result *result)
{
    const json_t *json = read_member(reader, document, "series", JSON_OBJECT);
    uint64_t interval = read_count(reader, json, "interval_s");
    if (reader_check(reader, __builtin_popcountll(interval) == 1 && !(interval >> MOST_DOUBLINGS),
                     "interval_s"))
        result->series.doublings = (unsigned)__builtin_ctzll(interval);
    read_each(reader, json, "points", read_point, result);
}

static void read_origin(struct json_reader *reader, const json_t *json, struct result *result)
{
    const json_t *shard = read_member(reader, json, "shard", JSON_OBJECT);
    result->started_at_ns = read_time(reader, json, "started_at");
    result->shard_count =
        (unsigned)reader_below(reader, json_object_get(shard, "count"), MOST_SHARDS, "count");
    read_each(reader, json, "parts", read_part, result);
    reader_check(reader, result->shard_count > 0, "count");
    reader_check(reader, result->parts.count > 0, "parts");
    result->settings = json_incref(read_member(reader, json, "settings", JSON_OBJECT));
    read_member(reader, json, "machine", JSON_OBJECT);
}

static void read_findings(struct json_reader *reader, const json_t *json, struct result *result)
{
    result->outcome = read_outcome(reader, json);
    read_each(reader, json, "warnings", read_warning, result);
    read_each(reader, json, "stops", read_stop, result);
    if (json_object_get(json, "controls"))
        read_each(reader, json, "controls", read_control, result);
    read_each(reader, json, "thresholds", read_threshold, result);
    result->replay = replay_stats_read(reader, json);
    result->max_rate = read_rate(reader, json, "max_rate");
    const json_t *search = json_object_get(json, "search");
    result->is_search = !json_is_null(search);
    if (reader_check(reader, search, "search") && result->is_search) {
        result->generator_limited = read_flag(reader, search, "generator_limited");
        read_each(reader, search, "trials", read_trial, result);
    }
}

static int read_document(struct result *result, const char *path, struct problem *problem)
{
    const json_t *json = result->document;
    json_int_t format = json_integer_value(json_object_get(json, "format"));
    if (format > RESULT_FORMAT)
        return problem_set(problem, -EINVAL,
                           "%s is in format %lld, and this weft reads format %d: use a newer one",
                           path, format, RESULT_FORMAT);
    if (format != RESULT_FORMAT)
        return problem_set(problem, -EINVAL, "%s is not a result of weft load", path);

    struct json_reader reader = {0};
    read_origin(&reader, json, result);
    read_each(&reader, json, "phases", read_phase, result);
    period_stats_read_frame(&reader, json, &result->all);
    read_findings(&reader, json, result);
    read_series(&reader, json, result);
    if (reader.failed)
        return problem_set(problem, -EINVAL, "%s is damaged: %s", path, reader.fault.text);
    return 0;
}

/* A shell on Windows saves what it redirects as UTF-16. */
json_t *result_document_load(const char *path, struct problem *problem)
{
    TEXT(bytes);
    TEXT(text);
    struct problem why;
    if (file_read_input(path, FILE_LIMIT_MIB, &bytes, &why) < 0) {
        problem_set(problem, 0, "cannot read %s: %s", path, why.text);
        return NULL;
    }
    const struct text *source = encoding_decode(text_slice(&bytes), &text) ? &text : &bytes;
    json_error_t error;
    json_t *json = json_loadb(source->data, source->size, JSON_REJECT_DUPLICATES, &error);
    if (!json)
        problem_set(problem, 0, "%s:%d:%d: not a whole JSON result: %s", path, error.line,
                    error.column, error.text);
    return json;
}

struct result *result_from_json(json_t *document, const char *name, struct problem *problem)
{
    struct result *result = must(calloc(1, sizeof *result));
    result->document = json_incref(document);
    if (read_document(result, name, problem) == 0)
        return result;
    result_destroy(result);
    return NULL;
}

struct result *result_read(const char *path, struct problem *problem)
{
    json_auto_t *document = result_document_load(path, problem);
    return document ? result_from_json(document, path, problem) : NULL;
}

bool is_result_file(const char *path)
{
    json_auto_t *json = result_document_load(path, &(struct problem){0});
    return json_object_get(json, "format") && json_object_get(json, "ops");
}
