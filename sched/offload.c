#include "sched/offload.h"

#include "sched/io.h"
#include "sched/runtime.h"
#include "sched/supervisor.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define RETRY_NS (10 * MILLISECOND)

struct errand {
    int (*run)(void *argument);
    void *argument;
    int result;
    int done_fd;
};

static void *run_errand(void *argument)
{
    struct errand *errand = argument;
    errand->result = errand->run(errand->argument);
    eventfd_write(errand->done_fd, 1);
    return NULL;
}

int run_on_thread(int (*run)(void *argument), void *argument)
{
    struct errand errand = {run, argument, .done_fd = eventfd(0, EFD_CLOEXEC)};
    if (errand.done_fd < 0)
        return last_error();
    pthread_t thread;
    int error = pthread_create(&thread, NULL, run_errand, &errand);
    if (error == 0) {
        SHIELD(waiting);
        IGNORE(io_poll(errand.done_fd, POLLIN, NEVER));
        pthread_join(thread, NULL);
    }
    close(errand.done_fd);
    return error ? -error : errand.result;
}

int run_on_worker(unsigned worker_index, const char *name, int (*run)(void *argument),
                  void *argument)
{
    SHIELD(waiting);
    SUPERVISOR(visit);
    TRY(supervisor_spawn(&visit, name, run, argument, worker_index, PLACEMENT_PINNED));
    return scope_join(&visit.scope);
}

static int do_nothing(void *argument)
{
    (void)argument;
    return 0;
}

void workers_quiesce(void)
{
    SHIELD(waiting);
    for (unsigned worker = 0; worker < runtime_workers(); worker++)
        while (run_on_worker(worker, "roll call", do_nothing, NULL) < 0)
            IGNORE(fiber_sleep_until(fiber_after(RETRY_NS)));
}
