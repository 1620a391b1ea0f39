/* Makes the names of ops, targets, captures and params from the words of a recording. */
#pragma once

#include "config/value/name_map.h"
#include "load/import/recording.h"

struct names {
    struct recording *recording;
    struct name_map taken; /* for each name, the last number that was put after it */
};

#define NAMES(name, of) AT_EXIT(names_release) struct names name = {.recording = (of)}

/* Adds the start of `words` in lower case, with _ between them: X-CSRFToken gives x_csrf_token. */
void text_add_snake_case(struct text *into, struct slice words);

/* A name that has not been made before. `fallback` goes first unless the words start with a
 * letter. */
const char *names_make(struct names *names, struct slice words, const char *fallback);

void names_release(struct names *names);
