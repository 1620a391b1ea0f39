#include "load/plan/replay_plan.h"

#include "base/log.h"
#include "base/memory.h"
#include "config/value/units.h"
#include "load/model/driver.h"
#include "load/request/message.h"
#include "load/template/user_state.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* The URL's own path goes before the log's, and its query after. */
static int place_target(const struct replay *replay, struct slice target, struct arena *arena,
                        struct http_head *head)
{
    head->target = target;
    if (LIKELY(replay->path.size + replay->query.size == 0))
        return 0;
    struct slice joint = memchr(target.data, '?', target.size) ? SLICE("&") : SLICE("?");
    head->target = ARENA_JOIN(arena, replay->path, target, slice_first(joint, replay->query.size),
                              replay->query);
    return head->target.data ? 0 : -ENOMEM;
}

/* The op's own request has the headers. The log's text goes through no template. */
static int render(const struct op *op, const struct logged_request *logged, struct user_state *user,
                  struct arena *arena, const void **request, const char **detail)
{
    const void *usual = op->request;
    if (op->script)
        TRY(op->driver->render(op, user, arena, &usual, detail));
    struct http_request *own = arena_allocate(arena, sizeof *own);
    if (!own)
        return -ENOMEM;
    *own = *(const struct http_request *)usual;
    *request = own;
    if (logged->host.size > 0)
        own->head.authority = logged->host;
    if (!slice_equals(logged->method, own->head.method)) {
        own->head.method = logged->method;
        own->is_idempotent = http_method_is_idempotent(logged->method);
        if (!slice_equals(logged->method, SLICE("HEAD")) && !own->head.has_body)
            http_head_set_length(&own->head, 0);
    }
    return place_target(user->phase->replay, logged->target, arena, &own->head);
}

int plan_open_replay(struct load_plan *plan, struct problem *problem)
{
    const struct load_options *options = plan->options;
    const struct replay_options *asked = &options->replay;
    struct reader_options reading = {
        .path = asked->path,
        .methods = asked->methods,
        .speed = options->trace ? INFINITY : asked->speed,
        .longest_gap_ns = asked->longest_gap_ns,
        .most_requests = MIN(options->cycles ?: UNLIMITED, options->trace ?: UNLIMITED),
        .grouping = asked->grouping,
        .keeps_host = asked->keeps_host,
        .shard = plan->workload.shard,
        .shard_count = plan->workload.shard_count,
    };
    struct problem why;
    struct replay *replay = &plan->replay;
    if (!(replay->reader = log_reader_open(&reading, &why)))
        return problem_set(problem, -EINVAL, "--replay: %s", why.text);
    replay->query = slice_of(plan->config.target.target);
    replay->path = slice_chop(slice_split(&replay->query, '?'), '/');
    replay->render = render;
    return 0;
}

const char **plan_replay_groups(struct load_plan *plan, size_t *count)
{
    const struct groups *groups = log_reader_groups(plan->replay.reader);
    *count = groups_count(groups);
    const char **names = must(arena_array(&plan->arena, *count, sizeof *names));
    for (unsigned i = 0; i < *count; i++)
        names[i] = groups_name(groups, i);
    return names;
}

void plan_replay(struct load_plan *plan)
{
    struct workload *workload = &plan->workload;
    struct op *ops = must(arena_array(&plan->arena, MOST_GROUPS, sizeof *ops));
    unsigned *sequence = must(arena_array(&plan->arena, MOST_GROUPS, sizeof *sequence));
    for (unsigned i = 0; i < MOST_GROUPS; i++) {
        ops[i] = *workload->ops.items;
        ops[i].name = groups_name(log_reader_groups(plan->replay.reader), i);
        sequence[i] = i;
    }
    struct phase *phase = workload->phases.items;
    workload->ops.items = ops;
    phase->sequence.items = sequence;
    workload->ops.count = phase->sequence.count = MOST_GROUPS;
    phase->replay = &plan->replay;
}

static void print_request(const struct workload *workload, const struct logged_request *logged)
{
    ARENA(arena, 1024);
    const struct op *op = &workload->ops.items[logged->group];
    struct user_state user = {workload, workload->phases.items, logged->number,
                              .cycle = logged->number, .number = logged->number};
    const void *request;
    const char *detail = "out of memory";
    (void)printf("# %s, cycle %" PRIu64 ", at %s: %s\n", user.phase->name, logged->number,
                 duration_format(logged->due_ns).text, op->name);
    if (render(op, logged, &user, &arena, &request, &detail) < 0)
        (void)printf("# It would fail: %s\n\n", detail);
    else
        op->driver->print(op, request, workload);
    user_state_release(&user);
}

void replay_dry_run(const struct workload *workload, uint64_t count)
{
    const struct phase *phase = workload->phases.items;
    for (int result = 0; count > 0 && result != -ENODATA;) {
        struct logged_request *logged;
        if ((result = log_reader_next(phase->replay->reader, &logged)) < 0)
            continue;
        count = logged->due_ns < phase->duration_ns ? count - 1 : 0;
        if (logged->due_ns < phase->duration_ns)
            print_request(workload, logged);
        free(logged);
    }
    const struct reader_findings *findings = log_reader_findings(phase->replay->reader);
    TEXT(omitted);
    log_tally_describe(&findings->tally, &omitted);
    if (omitted.size > 0)
        (void)printf("# Left out of the %" PRIu64 " lines read: %s\n", findings->tally.lines,
                     omitted.data);
    if (*findings->first_malformed.text)
        log_warning("the first malformed line is %s", findings->first_malformed.text);
    if (*findings->failure.text)
        log_warning("the rest of the log cannot be read: %s", findings->failure.text);
}
