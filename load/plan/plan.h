/* From a command line to a workload. A file is read into a config, the flags are laid over that,
 * and the outcome is compiled. A URL alone is a config with one op and all the defaults. */
#pragma once

#include "load/http/transport.h"
#include "load/model/replay.h"
#include "load/plan/options.h"
#include "load/request/body_file.h"

/* It points into itself and the arguments, and so must not be moved. Start with zeroes. */
struct load_plan {
    struct workload workload;
    ARRAY_OF(struct http_target) targets;
    struct workload_config config;
    const struct load_options *options;
    bool sweeps_param;  /* and not the rate or the users */
    struct text source; /* the file's text */
    struct body_files files;
    struct replay replay; /* has no reader without --replay */
    struct arena arena;
};

/* Reads the files that are named, but looks up no host. Returns a negative code for bad usage.
 * Otherwise the workload is fit to run if no error was added. Release the plan either way. */
MUST_CHECK int plan_make(struct load_plan *plan, const struct arguments *arguments,
                         struct diagnostics *diagnostics, struct problem *problem);
void plan_release(struct load_plan *plan);

/* Finds the server's addresses, and blocks while it does. If there are none it logs why, and cuts
 * the workload down to one op, whose failure puts the cause in the result. */
void plan_resolve(struct load_plan *plan);

/* The index of the last phase that is not in the background: the one that flags change. */
static inline size_t plan_main_phase(const struct load_plan *plan)
{
    size_t index = plan->config.phases.count - 1;
    while (index > 0 && plan->config.phases.items[index].background)
        index--;
    return index;
}
