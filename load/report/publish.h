/* The end of `weft load` and `weft report`: the summary, the files and the exit status. */
#pragma once

#include "base/exit.h"
#include "base/text.h"
#include "load/result/result.h"
#include "load/util/output.h"

/* A file that is not wanted is NULL, and "-" is standard output. */
struct publish_options {
    const char *json_file, *html_file, *hlog_file;
    bool spectrum; /* the summary lists every percentile */
};

enum rendering { RENDERING_JSON, RENDERING_HTML, RENDERING_HLOG, RENDERING_COUNT };

/* Zeroes are closed. */
struct publisher {
    const char *paths[RENDERING_COUNT];
    struct output outputs[RENDERING_COUNT];
    bool spectrum;
};

/* Makes sure, before any work is done, that each file can be written and that no two are the same.
 * A problem names the flag, and is bad usage. Close the publisher either way. */
MUST_CHECK int publisher_open(struct publisher *publisher, const struct publish_options *options,
                              struct problem *problem);
void publisher_close(struct publisher *publisher);

/* Fails, as bad usage, if one of the files would replace the one at `path`, which may be NULL. */
MUST_CHECK int publisher_protect(const struct publisher *publisher, const char *path,
                                 struct problem *problem);

/* Prints words for people: on standard output, unless one of the files goes there. */
void publisher_print(const struct publisher *publisher, const struct text *text);

/* Prints the summary and writes the files; `document` is the result's JSON form. A file that cannot
 * be written is logged and does not stop the others. Returns 0 or the last error. */
MUST_CHECK int publish_document(const struct publisher *publisher, const struct result *result,
                                const json_t *document);

/* The same for a run that has just ended; returns its exit status. The caller has already set
 * `result->settings` and called thresholds_evaluate. A run cannot be repeated exactly, so if a file
 * fails, the JSON goes to a temporary file, or failing that is printed. */
enum exit_status publish(const struct publisher *publisher, const struct result *result);
