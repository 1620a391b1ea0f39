#include "load/worker/replay_run.h"

#include "base/log.h"
#include "config/value/units.h"
#include "load/model/replay.h"
#include "load/worker/job.h"

#define FEED_POLL_NS MILLISECOND
#define NOTABLE_GAP_NS (60 * SECOND)
#define BACKLOG_TIME_NS (2 * SECOND)

enum { ARENA_SIZE = 4 << 10 };

static int take_item(struct phase_run *phase_run, struct work_item *item)
{
    struct logged_request *logged;
    TRY(replay_feed_take(phase_run->phase.replay->feed, &logged));
    *item = (struct work_item){logged->number, phase_run->start_ns + logged->due_ns, logged};
    if (UNLIKELY(phase_run->workload->admin))
        phase_run_open_metrics(phase_run, logged->group);
    return 0;
}

static void tell_of_gap(const struct phase_run *phase_run, const struct work_item *item)
{
    if (UNLIKELY(item->logged->gap_ns > NOTABLE_GAP_NS) && item->due_ns < phase_run->end_ns)
        log_warning_limited(
            "the log pauses for %s before one of its next requests; --max-gap shortens "
            "such pauses",
            duration_format(item->logged->gap_ns).text);
}

int replay_claim(struct load_worker *worker, struct work_item *item)
{
    struct phase_run *phase_run = worker->cursor.phase_run;
    while (!phase_run_is_stopped(phase_run)) {
        int result = take_item(phase_run, item);
        if (result == 0)
            tell_of_gap(phase_run, item);
        if (result == 0 || result == -ENODATA)
            return result;
        if (result == -EAGAIN && fiber_now() >= phase_run->end_ns)
            break;
        TRY(fiber_sleep_until(fiber_after(FEED_POLL_NS)));
    }
    return -ENODATA;
}

enum error_kind replay_run_item(struct virtual_user *owner, struct user_state *user)
{
    ARENA(arena, ARENA_SIZE);
    const struct logged_request *logged = owner->item.logged;
    struct job job = {
        owner->worker, owner->connections,           logged->group,
        user,          .due_ns = owner->item.due_ns, .unit_due_ns = owner->item.due_ns};
    /* Real traffic has its 404s, and a server that repeats them has not failed. */
    job.expected_status = logged->status < 500 ? logged->status : 0;
    const char *detail = NULL;
    user->stanza = user->number = logged->number;
    int error =
        user->phase->replay->render(job_op(&job), logged, user, &arena, &job.request, &detail);
    struct job_end end =
        error < 0
            ? job_refuse(&job, error == -ENOMEM ? ERROR_KIND_MEMORY : ERROR_KIND_TEMPLATE, detail)
            : job_run(&job);
    if (end.result == OP_OK || end.result == OP_FAILED)
        status_pairs_add(&owner->worker->recorder.status_pairs[logged->group],
                         (struct status_pair){logged->status, end.status, 1});
    return end.cause;
}

bool replay_count_backlog(struct load_worker *worker)
{
    struct phase_run *phase_run = worker->cursor.phase_run;
    uint64_t now_ns = clock_now(), stop_ns = phase_run->stop_ns;
    uint64_t end_ns = MIN(MIN(phase_run->end_ns, stop_ns), now_ns);
    for (struct work_item item = {0}; item.due_ns < end_ns; IGNORE(fiber_safepoint())) {
        if (clock_now() > now_ns + BACKLOG_TIME_NS)
            return false;
        int result = take_item(phase_run, &item);
        if (result == -EBUSY) {
            IGNORE(fiber_sleep_until(fiber_after(FEED_POLL_NS)));
            continue;
        }
        if (result < 0)
            break;
        recorder_add_unsent(&worker->recorder, &item, now_ns);
        free(item.logged);
    }
    return true;
}
