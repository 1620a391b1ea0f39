#include "load/import_command.h"

#include "base/exit.h"
#include "base/file.h"
#include "base/log.h"
#include "load/import/import.h"
#include "load/util/output.h"

#include <unistd.h>

enum { HAR_LIMIT_MIB = 512, CURL_LIMIT_MIB = 64 };

struct import_options {
    ARRAY_OF(const char *) included;
};

static const struct flag flags[] = {
    FLAG("include", "HOST", &value_name, struct import_options, included,
         "Keep the requests to this third party and its subdomains", .repeatable = true),
    {0},
};

static const struct example examples[] = {
    {"weft import har shop.har > shop.yaml", "A journey that a browser recorded"},
    {"weft import curl - > order.yaml", "Paste what \"Copy as cURL\" gave"},
    {0},
};

static const struct syntax syntax = {
    .name = "import",
    .summary = "Write a workload for a browser's recording, or for curl commands",
    .usage = "curl|har FILE",
    .least_operands = 2,
    .most_operands = 2,
    .flags = flags,
    .options_size = sizeof(struct import_options),
    .examples = examples,
};

static int run(const struct arguments *arguments)
{
    const struct import_options *options = arguments->options;
    const char *format = arguments->operands.items[0], *path = arguments->operands.items[1];
    bool is_har = strcmp(format, "har") == 0;
    if (!is_har && strcmp(format, "curl") != 0)
        return usage_error(arguments, "\"%s\" is not a format; write curl or har", format);

    TEXT(bytes);
    TEXT(workload);
    TEXT(notes);
    struct problem problem;
    int error = file_read_input(path, is_har ? HAR_LIMIT_MIB : CURL_LIMIT_MIB, &bytes, &problem);
    if (error == 0)
        error =
            import_workload(is_har ? IMPORT_HAR : IMPORT_CURL, text_slice(&bytes),
                            (struct host_list){options->included.items, options->included.count},
                            &workload, &notes, &problem);
    if (notes.size)
        log_text(text_slice(&notes));
    if (error < 0) {
        log_error("%s: %s", strcmp(path, "-") == 0 ? "standard input" : path, problem.text);
        return EXIT_STATUS_USAGE;
    }
    error = output_write_all(STDOUT_FILENO, text_slice(&workload));
    if (error < 0)
        log_error("cannot write the workload: %s", error_text(error));
    return error < 0 ? EXIT_STATUS_FAILED : EXIT_STATUS_OK;
}

const struct command import_command = {&syntax, run};
