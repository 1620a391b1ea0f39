/* The end of `weft load` and `weft report`: the summary and the files. */
#pragma once

#include "load/export/verdict.h"
#include "load/util/output.h"

#include <stdio.h>

enum rendering {
    RENDERING_JSON,
    RENDERING_HTML,
    RENDERING_HLOG,
    RENDERING_JUNIT,
    RENDERING_MARKDOWN,
    RENDERING_LOG, /* is checked with the others, but written by the run */
    RENDERING_COUNT
};

struct publish_options {
    const char *paths[RENDERING_COUNT]; /* NULL if it is not wanted; "-" is standard output */
    bool spectrum;                      /* the summary lists every percentile */
    bool fails_on_warning;
};

/* Zeroes are closed. */
struct publisher {
    struct publish_options options;
    struct output outputs[RENDERING_COUNT];
};

/* Makes sure, before any work is done, that each file can be written and that no two are the same.
 * A problem names the flag, and is bad usage. Close the publisher either way. */
MUST_CHECK int publisher_open(struct publisher *publisher, const struct publish_options *options,
                              struct problem *problem);
void publisher_close(struct publisher *publisher);

/* Fails, as bad usage, if one of the files would replace the one at `path`, which may be NULL. */
MUST_CHECK int publisher_protect(const struct publisher *publisher, const char *path,
                                 struct problem *problem);

static inline enum strictness publisher_strictness(const struct publisher *publisher)
{
    return publisher->options.fails_on_warning ? WARNINGS_FAIL : WARNINGS_PASS;
}

/* Where words for people go: standard output, unless one of the files goes there. */
FILE *publisher_console(const struct publisher *publisher);
void publisher_print(const struct publisher *publisher, const struct text *text);

/* Prints the summary of one run. */
void publisher_summarise(const struct publisher *publisher, const struct result *result);

/* Prints the table of a sweep, or the summary of a lone run, and writes the files. `document` is
 * the JSON form of either. A file that cannot be written is logged and does not stop the others.
 * Returns 0 or the last error. */
MUST_CHECK int publish_document(const struct publisher *publisher, const struct sweep *sweep,
                                const json_t *document);

/* The same for runs that have just ended; returns their exit status. The results have their
 * settings and their thresholds' verdicts. If there are none, only JUnit and Markdown are written.
 * A run cannot be repeated exactly, so if a file fails, the JSON goes to a temporary file, or
 * failing that is printed. */
enum exit_status publish(const struct publisher *publisher, const struct sweep *sweep);
