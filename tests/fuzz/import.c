/* An input is a file for `weft import`. */
#include "load/import/import.h"
#include "config/yaml/input.h"
#include "tests/fuzz/target.h"

static void check_yaml(struct slice workload)
{
    DIAGNOSTICS(diagnostics);
    AT_EXIT(yaml_input_close) struct yaml_input input;
    yaml_input_open(&input, "imported.yaml", workload);
    for (;;) {
        AT_EXIT(yaml_event_delete) yaml_event_t event = {0};
        REQUIRE(yaml_input_next(&input, &event, &(struct position){0}, &diagnostics) == 0);
        if (event.type == YAML_STREAM_END_EVENT)
            return;
    }
}

static void try_import(enum import_format format, struct slice input)
{
    TEXT(workload);
    TEXT(notes);
    struct problem problem;
    int result = import_workload(format, input, (struct host_list){0}, &workload, &notes, &problem);
    REQUIRE(is_printable(text_slice(&notes), "\n"));
    if (result == 0)
        check_yaml(text_slice(&workload));
}

void fuzz_import_curl(struct slice input)
{
    try_import(IMPORT_CURL, input);
}

void fuzz_import_har(struct slice input)
{
    try_import(IMPORT_HAR, input);
}
