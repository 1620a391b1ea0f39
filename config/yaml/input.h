/* libyaml's events, with its errors reworded to say what the user should change. */
#pragma once

#include "config/value/diagnostics.h"

#include <yaml.h>

struct yaml_input {
    yaml_parser_t parser;
    const char *path;
    struct slice bytes;
};

/* Takes UTF-8 and UTF-16, with or without a byte order mark. `path` and `bytes` must outlive the
 * input, which must not be moved. */
void yaml_input_open(struct yaml_input *input, const char *path, struct slice bytes);
void yaml_input_close(struct yaml_input *input);

/* Returns 0 with an event for yaml_event_delete, or -EINVAL after adding an error. */
MUST_CHECK int yaml_input_next(struct yaml_input *input, yaml_event_t *event,
                               struct position *position, struct diagnostics *diagnostics);
