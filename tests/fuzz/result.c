/* Few random changes leave a result whole, so an input is mostly changes to result.json. Its parts
 * are a file to use in place of that one, unless it is empty, and the changes that make two results
 * of it, which are then merged. A change is a line: two bytes that pick a value, a byte that is odd
 * if every equal value is meant, and the JSON to put there. What is not JSON removes the value. */
#include "base/memory.h"
#include "load/report/hlog.h"
#include "load/report/html.h"
#include "load/report/summary.h"
#include "load/report/summary_tables.h"
#include "load/result/merge.h"
#include "load/result/result_json.h"
#include "load/result/result_read.h"
#include "load/result/threshold.h"
#include "tests/fuzz/files.h"
#include "tests/fuzz/target.h"

enum { MOST_CHANGES = 16 };

struct change {
    size_t countdown; /* of the values before the one that is picked */
    bool is_for_all;
    json_t *picked, *replacement;
};

static bool is_meant(struct change *change, json_t *value)
{
    if (change->picked)
        return change->is_for_all && json_equal(change->picked, value);
    if (change->countdown-- > 0)
        return false;
    change->picked = json_incref(value);
    return true;
}

static void apply(struct change *change, json_t *parent)
{
    const char *key;
    json_t *value;
    void *next;
    json_object_foreach_safe(parent, next, key, value)
    {
        if (!is_meant(change, value))
            apply(change, value);
        else if (json_object_set_new(parent, key, json_deep_copy(change->replacement)) < 0)
            json_object_del(parent, key);
    }
    for (size_t i = json_array_size(parent); i-- > 0;) {
        if (!is_meant(change, json_array_get(parent, i)))
            apply(change, json_array_get(parent, i));
        else if (json_array_set_new(parent, i, json_deep_copy(change->replacement)) < 0)
            json_array_remove(parent, i);
    }
}

static void make_changes(json_t *document, struct slice lines)
{
    for (int i = 0; i < MOST_CHANGES && lines.size > 0; i++) {
        size_t high = take_byte(&lines) % 2, low = take_byte(&lines);
        struct change change = {high << 8 | low, .is_for_all = take_byte(&lines) % 2};
        struct slice json = slice_split(&lines, '\n');
        change.replacement = json_loadb(json.data, json.size, JSON_DECODE_ANY, NULL);
        apply(&change, document);
        json_decref(change.picked);
        json_decref(change.replacement);
    }
}

static struct result *read_file(const char *path, struct slice content)
{
    struct problem problem = {0};
    files_offer(path, content);
    struct result *result = result_read(path, &problem);
    REQUIRE(result || strstr(problem.text, path));
    return result;
}

static struct result *read_changed(const char *path, struct slice changes)
{
    static json_t *sample;
    if (!sample)
        sample = must(json_load_file(FUZZ_FOLDER "/result.json", 0, NULL));
    json_auto_t *document = json_deep_copy(sample);
    make_changes(document, changes);
    char *content = must(json_dumps(document, JSON_COMPACT));
    struct result *result = read_file(path, slice_of(content));
    free(content);
    return result;
}

static void judge(struct result *result)
{
    struct metric_scopes names = {0};
    const struct threshold *threshold =
        threshold_compile("p99.9 < 2 * service.mean or rate > status.2xx / ops or elapsed > 1s",
                          &names, &result->arena, &(struct problem){0});
    thresholds_evaluate(&threshold, 1, result->phases.items, result->phases.count, result);
}

/* All that `weft report` does. */
static void render(struct result *result)
{
    result_warn_of_missing_shards(result);
    judge(result);
    TEXT(summary);
    summary_write_result(&summary, result);
    summary_write_spectrum(&summary, &result->all.stats);
    REQUIRE(is_printable(text_slice(&summary), "\n"));

    TEXT(files);
    json_auto_t *document = result_to_json(result);
    REQUIRE(document);
    html_write(&files, document);
    hlog_write(&files, result);
    REQUIRE(!files.failed);
}

void fuzz_result(struct slice input)
{
    struct slice file = take_part(&input), changes = take_part(&input);
    struct merge_input inputs[] = {
        {"first", file.size ? read_file("first", file) : read_changed("first", changes)},
        {"second", NULL}};
    if (inputs[0].result && input.size > 0)
        inputs[1].result = read_changed("second", input);
    if (inputs[1].result)
        IGNORE(results_merge(inputs, COUNT_OF(inputs), &(struct problem){0}));
    if (inputs[0].result)
        render(inputs[0].result);
    for (size_t i = 0; i < COUNT_OF(inputs); i++)
        if (inputs[i].result)
            result_destroy(inputs[i].result);
}
