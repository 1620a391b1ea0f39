#include "load/import/import.h"

#include "base/memory.h"
#include "base/strings/encoding.h"
#include "base/strings/percent.h"
#include "load/import/correlate.h"
#include "load/import/curl.h"
#include "load/import/har.h"
#include "load/import/workload_yaml.h"
#include "load/util/printable.h"

enum { WORKLOAD_LIMIT_MIB = 16 };

static int read_recording(struct recording *recording, enum import_format format,
                          struct slice bytes, struct problem *problem)
{
    if (slice_starts_with(bytes, SLICE("\x1f\x8b")) || slice_starts_with(bytes, SLICE("PK\3\4")))
        return problem_set(problem, -EINVAL, "the file is compressed: unpack it first");
    TEXT(text);
    if (!encoding_decode(bytes, &text)) {
        size_t line = 1;
        for (size_t i = 0; i < text.size; i++)
            line += text.data[i] == '\n';
        return problem_set(problem, -EINVAL, "line %zu: this is not text in UTF-8 or UTF-16", line);
    }
    return format == IMPORT_HAR ? har_read(recording, &text, problem)
                                : curl_read(recording, text_slice(&text), problem);
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void note_omissions(struct text *notes, struct recording *recording)
{
    const char **reasons = recording->omissions.items;
    if (recording->omissions.count)
        qsort((void *)reasons, recording->omissions.count, sizeof *reasons, compare_texts);
    for (size_t i = 0, count = 1; i < recording->omissions.count; i++, count++) {
        if (i + 1 < recording->omissions.count && strcmp(reasons[i], reasons[i + 1]) == 0)
            continue;
        text_format(notes, "Left out %zu request%s %s\n", count, plural(count), reasons[i]);
        count = 0;
    }
}

static void note_credentials(struct text *notes, const struct recording *recording)
{
    for (size_t i = 0; i < recording->credentials.count; i++) {
        const struct credential *credential = &recording->credentials.items[i];
        text_format(notes, "Set the environment variable %s to ", credential->variable);
        text_add_percent_encoded(notes, slice_of(credential->place), PERCENT_GRPC_MESSAGE);
        text_add(notes, SLICE("\n"));
    }
}

int import_workload(enum import_format format, struct slice bytes, struct host_list included,
                    struct text *workload, struct text *notes, struct problem *problem)
{
    AT_EXIT(recording_release) struct recording recording = {0};
    TRY(read_recording(&recording, format, bytes, problem));
    steps_select(&recording, included);
    note_omissions(notes, &recording);
    if (!recording.requests.count)
        return problem_set(problem, -EINVAL, "there is no request to import");
    correlate(&recording);
    steps_arrange(&recording);
    for (size_t i = 0; i < recording.remarks.count; i++)
        text_format(notes, "%s\n", recording.remarks.items[i]);
    note_credentials(notes, &recording);

    for (struct slice lines = text_slice(notes); lines.size;) {
        struct slice line = slice_split(&lines, '\n');
        text_format(workload, "# %.*s\n", SLICE_FORMAT(line));
    }
    workload_yaml_write(workload, &recording);
    if (workload->failed || notes->failed)
        must(NULL);
    if (workload->size > (size_t)WORKLOAD_LIMIT_MIB << 20)
        return problem_set(problem, -EINVAL,
                           "the workload would be over %d MiB: record without the large uploads",
                           WORKLOAD_LIMIT_MIB);
    return 0;
}
