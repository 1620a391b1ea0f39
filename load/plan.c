#include "load/plan.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "load/request.h"
#include "sched/cpus.h"

#include <sys/resource.h>

enum {
    USUAL_CONNECTIONS = 10,
    MOST_CONNECTIONS_UNASKED = 10000,
    USUAL_STREAMS = 100, /* RFC 9113 6.5.2 advises servers to allow no fewer */
    SPARE_DESCRIPTORS = 16,
    DESCRIPTORS_A_WORKER = 2,
};

/* 0 if none was. */
static unsigned depth_asked(const struct load_options *options)
{
    return (unsigned)MAX(options->streams, options->pipeline);
}

static int check_flags(const struct arguments *arguments, struct problem *problem)
{
    const struct load_options *options = arguments->options;
    const struct {
        bool made;
        const char *text;
    } mistakes[] = {
        {options->cycles && flag_given(arguments, "duration"), "give -n or -d, not both"},
        {options->duration_ns == 0, "-d must be longer than 0"},
        {options->deadline_ns < MILLISECOND, "--deadline must be at least 1ms"},
        {options->arrivals == ARRIVALS_POISSON && options->rate == 0,
         "--arrivals poisson needs a rate: give -R"},
        {options->streams && !options->h2, "--streams needs --h2; for HTTP/1.1, give --pipeline"},
        {options->pipeline && options->h2, "--pipeline is for HTTP/1.1; with --h2, give --streams"},
        {options->streams > 1 && options->no_keepalive,
         "--streams shares connections, which --no-keepalive forbids"},
        {options->pipeline > 1 && options->no_keepalive,
         "--pipeline shares connections, which --no-keepalive forbids"},
        {options->connections * depth_asked(options) > MOST_OPS_IN_FLIGHT,
         "-c times --streams or --pipeline must be at most 1M"},
        {options->body && options->body_file, "give --body or --body-file, not both"},
        {options->tls.identity.key_file && !options->tls.identity.certificate_file,
         "--key needs --cert"},
    };
    for (size_t i = 0; i < COUNT_OF(mistakes); i++)
        if (mistakes[i].made)
            return problem_set(problem, -EINVAL, "%s", mistakes[i].text);
    return 0;
}

static void plan_phases(struct plan *plan, const struct load_options *options)
{
    static unsigned only_op;
    struct phase main = {
        .name = "main",
        .sequence = {&only_op, 1},
        .duration_ns = options->cycles ? NEVER : options->duration_ns,
        .cycles = options->cycles ? options->cycles : UNLIMITED,
        .rate = options->rate,
        .final_rate = options->rate,
        .arrivals = options->arrivals,
        .concurrency = 1,
        .recorded = true,
    };
    struct phase warmup = main;
    warmup.name = "warmup";
    warmup.duration_ns = options->warmup_ns;
    warmup.cycles = UNLIMITED;
    warmup.recorded = false;

    size_t count = 0;
    if (options->warmup_ns > 0)
        plan->phases[count++] = warmup;
    plan->phases[count++] = main;
    plan->workload.phases.items = plan->phases;
    plan->workload.phases.count = count;
}

/* The runtime raises the soft limit to the hard one. */
static unsigned affordable_connections(unsigned workers)
{
    struct rlimit limit;
    rlim_t reserved = SPARE_DESCRIPTORS + (rlim_t)DESCRIPTORS_A_WORKER * workers;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
        return MOST_CONNECTIONS_UNASKED;
    return limit.rlim_max > reserved ? MIN(limit.rlim_max - reserved, MOST_CONNECTIONS_UNASKED) : 1;
}

static void plan_depth(struct workload *workload, const struct load_options *options)
{
    workload->streams_as_needed = options->h2 && options->rate > 0 && !options->connections &&
                                  !options->streams && !options->no_keepalive;
    workload->depth = workload->streams_as_needed ? USUAL_STREAMS : MAX(depth_asked(options), 1U);
}

static void plan_connections(struct workload *workload, const struct load_options *options)
{
    unsigned workers = options->workers ? options->workers : cpus_available();
    workers = MIN(workers, MAX_WORKERS);
    bool elastic = !options->connections && options->rate > 0;
    unsigned connections =
        options->connections ? (unsigned)options->connections : USUAL_CONNECTIONS;
    if (elastic) {
        unsigned enough = MAX(MOST_CONNECTIONS_UNASKED / workload->depth, workers);
        connections = affordable_connections(workers);
        connections = MIN(connections, enough);
    }
    if (options->cycles && !options->warmup_ns)
        connections = (unsigned)MIN(connections, options->cycles);
    workload->workers = MIN(workers, connections);
    for (size_t i = 0; i < workload->phases.count; i++) {
        workload->phases.items[i].concurrency = connections * workload->depth;
        workload->phases.items[i].elastic = elastic;
    }
}

static int plan_tls(struct plan *plan, const struct load_options *options, struct problem *problem)
{
    if (plan->url.scheme != URL_HTTPS)
        return 0;
    plan->workload.endpoint.server_name = plan->url.location.host;
    plan->workload.endpoint.tls = tls_client_context(&options->tls, problem);
    return plan->workload.endpoint.tls ? 0 : -EINVAL;
}

int plan_make(struct plan *plan, const struct arguments *arguments, struct problem *problem)
{
    const struct load_options *options = arguments->options;
    *plan = (struct plan){0};
    plan->workload = (struct workload){
        .endpoint.version = options->h2 ? HTTP_2 : HTTP_1_1,
        .keeps_alive = !options->no_keepalive,
        .ops = {&plan->op, 1},
        .shard_count = 1,
        .seed = flag_given(arguments, "seed") ? options->seed
                                              : random_below(thread_random(), UINT32_MAX),
        .timeout_ns = options->timeout_ns,
        .deadline_ns = options->deadline_ns,
        .grace_ns = options->grace_ns,
    };
    TRY(check_flags(arguments, problem));
    TRY(url_parse(slice_of(arguments->operands.items[0]), &plan->arena, &plan->url, problem));
    TRY(request_read_body(options, &plan->body, problem));
    TRY(request_build(&plan->op, options, &plan->url, text_slice(&plan->body), &plan->arena,
                      problem));
    plan_phases(plan, options);
    plan_depth(&plan->workload, options);
    plan_connections(&plan->workload, options);
    return plan_tls(plan, options, problem);
}

void plan_release(struct plan *plan)
{
    tls_context_free(plan->workload.endpoint.tls);
    text_release(&plan->body);
    arena_release(&plan->arena);
}

static const struct resolution *find_resolution(const struct load_options *options,
                                                const struct location *server)
{
    for (size_t i = 0; i < options->resolutions.count; i++) {
        const struct location *named = &options->resolutions.items[i].location;
        if (named->port == server->port &&
            (named->kind == HOST_ANY || strcmp(named->host, server->host) == 0))
            return &options->resolutions.items[i];
    }
    if (options->resolutions.count > 0)
        log_warning("no --resolve is for %s", location_format(server).text);
    return NULL;
}

void plan_resolve(struct plan *plan, const struct load_options *options)
{
    const struct location *server = &plan->url.location;
    const struct resolution *resolution = find_resolution(options, server);
    struct address_list *addresses = &plan->workload.endpoint.addresses;
    struct problem problem;
    if (resolution) {
        *addresses = resolution->addresses;
    } else if (address_resolve(addresses, server->host, server->port, &problem) < 0) {
        log_error("%s", problem.text);
        plan_phases(plan, &(struct load_options){.cycles = 1});
        plan->workload.workers = 1;
    }
}
