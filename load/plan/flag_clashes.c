/* Refuses flags that contradict each other, or the file. */
#include "load/plan/plan_internal.h"

#include <sys/stat.h>

struct clash {
    bool made;
    const char *text;
};

static int refuse_first(const struct clash *clashes, size_t count, struct problem *problem)
{
    for (size_t i = 0; i < count; i++)
        if (clashes[i].made)
            return problem_set(problem, -EINVAL, "%s", clashes[i].text);
    return 0;
}

/* Each run of a sweep reads its files again, which a pipe does not allow. */
static bool is_read_once(const char *path)
{
    struct stat file;
    return path && (strcmp(path, "-") == 0 || (stat(path, &file) == 0 && S_ISFIFO(file.st_mode)));
}

static int check_sweep(const struct load_options *options, struct problem *problem)
{
    const struct clash clashes[] = {
        {options->trace || options->dry_run,
         "--trace and --dry-run show one run: leave --sweep out"},
        {options->shard.count > 1, "--sweep cannot be split: the shards' runs would drift apart"},
        {options->outputs.paths[RENDERING_HLOG], "--hlog is for one run, and not for --sweep"},
        {is_read_once(options->file) || is_read_once(options->body_file),
         "--sweep reads -f and --body-file for each run, so they must be files and not pipes"},
    };
    return refuse_first(clashes, COUNT_OF(clashes), problem);
}

static int check_replay(const struct arguments *arguments, struct problem *problem)
{
    static const char *const own[] = {"speed", "max-gap", "replay-methods", "replay-host",
                                      "group-by"};
    const struct load_options *options = arguments->options;
    if (!options->replay.path) {
        for (size_t i = 0; i < COUNT_OF(own); i++)
            if (flag_given(arguments, own[i]))
                return problem_set(problem, -EINVAL, "--%s needs --replay LOG", own[i]);
        return 0;
    }
    const struct clash clashes[] = {
        {options->file, "give --replay or -f, not both"},
        {arguments->operands.count == 0, "--replay needs the URL to send the requests to"},
        {options->rate > 0 || flag_given(arguments, "arrivals") || options->finds_max ||
             options->sweep.name,
         "--replay takes its times from the log: give --speed, and leave -R, --arrivals, "
         "--find-max and --sweep out"},
        {options->users, "a log has no users: give -c to limit the connections of --replay"},
        {options->warmup_ns > 0,
         "--replay has no --warmup: replay a part of the log first, with -d"},
        {options->method, "--replay takes its methods from the log: give --replay-methods, not -X"},
        {options->body || options->body_file,
         "--replay sends no bodies: leave --body and --body-file out"},
    };
    return refuse_first(clashes, COUNT_OF(clashes), problem);
}

int plan_check_flags(const struct arguments *arguments, struct problem *problem)
{
    const struct load_options *options = arguments->options;
    bool is_url = !options->file;
    const struct clash clashes[] = {
        {is_url && arguments->operands.count == 0, "give a URL, or -f WORKLOAD"},
        {is_url && options->assignments.count, "--set changes a param of a workload: give -f"},
        {!is_url && (options->method || options->body || options->body_file),
         "-X, --body and --body-file are for a URL; in a workload, each op has its own"},
        {options->cycles && flag_given(arguments, "duration"), "give -n or -d, not both"},
        {options->duration_ns == 0, "-d must be longer than 0"},
        {options->deadline_ns < MILLISECOND, "--deadline must be at least 1ms"},
        {options->body && options->body_file, "give --body or --body-file, not both"},
        {options->finds_max && options->cycles, "--find-max times its trials: give -d, not -n"},
        {options->finds_max && options->shard.count > 1,
         "--find-max cannot be split: each shard would search on its own"},
        {options->users && options->connections, "give --users or -c, not both"},
        {options->trace && options->dry_run, "give --trace or --dry-run, not both"},
        {options->trace && (options->finds_max || options->shard.count > 1),
         "--trace is for one user: leave --find-max and --shard out"},
    };
    TRY(check_replay(arguments, problem));
    if (options->sweep.name)
        TRY(check_sweep(options, problem));
    return refuse_first(clashes, COUNT_OF(clashes), problem);
}

int plan_check_together(const struct load_plan *plan, struct problem *problem)
{
    const struct load_options *options = plan->options;
    const struct workload_config *config = &plan->config;
    const struct phase_config *main = &config->phases.items[plan_main_phase(plan)];
    bool has_streams = workload_config_is_multiplexed(config), searches = options->finds_max;
    const struct clash clashes[] = {
        {options->arrivals == ARRIVALS_POISSON && main->ramp.from + main->ramp.to == 0,
         "--arrivals poisson needs a rate: give -R"},
        {options->h2 && options->h3, "give --h2 or --h3, not both"},
        {options->streams && !has_streams,
         "--streams needs --h2 or --h3; for HTTP/1.1, give --pipeline"},
        {options->pipeline && has_streams,
         "--pipeline is for HTTP/1.1; with --h2 or --h3, give --streams"},
        {options->streams > 1 && !config->keeps_alive,
         "--streams shares connections, which --no-keepalive forbids"},
        {options->pipeline > 1 && !config->keeps_alive,
         "--pipeline shares connections, which --no-keepalive forbids"},
        {main->concurrency > MOST_OPS_IN_FLIGHT,
         "-c times --streams or --pipeline must be at most 1M"},
        {options->tls.identity.key_file && !config->tls.cert, "--key needs --cert"},
        {searches && !options->thresholds.count && !config->thresholds.count,
         "--find-max needs a threshold, such as --threshold 'p99<50ms'"},
        {searches && (main != &config->phases.items[config->phases.count - 1] || !main->recorded ||
                      main->throttle.most_failed > 0),
         "--find-max needs a last phase that is recorded, with no throttle and not in the "
         "background"},
    };
    return refuse_first(clashes, COUNT_OF(clashes), problem);
}

int plan_check_swept_level(const struct load_options *options, struct problem *problem)
{
    const char *name = options->sweep.name;
    bool is_rate = strcmp(name, "rate") == 0, is_users = strcmp(name, "users") == 0;
    const struct clash clashes[] = {
        {!is_rate && !is_users, "--sweep: without -f, the name must be rate or users"},
        {is_rate && (options->rate > 0 || options->finds_max),
         "--sweep sets the rate: leave -R and --find-max out"},
        {is_users && (options->users || options->connections),
         "--sweep sets the users: leave --users and -c out"},
    };
    return refuse_first(clashes, COUNT_OF(clashes), problem);
}
