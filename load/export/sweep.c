#include "load/export/sweep.h"

#include "load/result/result_read.h"
#include "load/util/json_build.h"
#include "load/util/json_reader.h"

void sweep_add_label(struct text *into, const struct sweep *sweep, const struct sweep_run *run)
{
    if (sweep->name)
        text_format(into, "%s=%s", sweep->name, run->value);
}

json_t *sweep_to_json(const struct sweep *sweep)
{
    json_t *runs = json_array();
    for (const struct sweep_run *run = sweep->runs; run < sweep->runs + sweep->count; run++)
        json_append(runs, json_pack("{so sO}", "value", json_text(run->value), "result",
                                    run->result->document));
    return must(json_pack("{si so so}", "sweep_format", SWEEP_FORMAT, "sweep",
                          json_text(sweep->name), "runs", runs));
}

bool is_sweep_document(const json_t *document)
{
    return json_object_get(document, "sweep_format");
}

int sweep_from_json(struct sweep *sweep, json_t *document, const char *path,
                    struct problem *problem)
{
    struct json_reader reader = {0};
    uint64_t format = read_count(&reader, document, "sweep_format");
    if (format > SWEEP_FORMAT)
        return problem_set(problem, -EINVAL, "%s is a sweep in a newer format: use a newer weft",
                           path);
    sweep->name = read_text(&reader, document, "sweep");
    json_t *runs = read_member(&reader, document, "runs", JSON_ARRAY);
    size_t count = json_array_size(runs);
    reader_check(&reader, count > 0 && count <= MOST_SWEEP_VALUES, "runs");
    while (sweep->count < count && !reader.failed) {
        json_t *json = json_array_get(runs, sweep->count);
        struct sweep_run run = {.value = read_text(&reader, json, "value")};
        json_t *result = read_member(&reader, json, "result", JSON_OBJECT);
        if (reader.failed)
            break;
        if (!(run.result = result_from_json(result, path, problem)))
            return -EINVAL;
        sweep->runs[sweep->count++] = run;
    }
    return reader.failed
               ? problem_set(problem, -EINVAL, "%s is damaged: %s", path, reader.fault.text)
               : 0;
}

void sweep_release(struct sweep *sweep)
{
    while (sweep->count > 0)
        result_destroy(sweep->runs[--sweep->count].result);
}
