#include "server/lifecycle/binary_upgrade.h"

#include "base/log.h"
#include "base/memory.h"
#include "config/yaml/document.h"
#include "net/inheritance.h"
#include "sched/io.h"
#include "sched/offload.h"
#include "server/lifecycle/systemd.h"
#include "server/listener/listener.h"
#include "server/listener/quic_listener.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENCE_NS (60 * SECOND)

struct heir {
    posix_spawn_file_actions_t actions;
    struct text variable;
    pid_t pid;
    int status;
};

/* A dup2 onto itself only clears close-on-exec. */
static void bequeath(void *argument, int fd)
{
    struct heir *heir = argument;
    text_format(&heir->variable, heir->variable.size ? ",%d" : HANDOVER_VARIABLE "=%d", fd);
    posix_spawn_file_actions_adddup2(&heir->actions, fd, fd);
}

static void bequeath_sockets(struct heir *heir, const struct components *components)
{
    LIST_FOR_EACH(link, &components->all) {
        struct component *component = CONTAINER_OF(link, struct component, link);
        if (!component_is_listener(component) || component->retired)
            continue;
        const struct listener *listener = CONTAINER_OF(component, struct listener, component);
        for (unsigned i = 0; i < listener->sockets.count; i++)
            bequeath(heir, listener->sockets.fds[i]);
        if (listener->quic)
            quic_listener_visit_sockets(listener, bequeath, heir);
    }
}

/* The words point into `line`. The caller frees the array. */
static char **read_command_line(struct text *line)
{
    DIAGNOSTICS(diagnostics);
    if (!document_read("/proc/self/cmdline", line, &diagnostics) || line->size == 0)
        return NULL;
    char **words = must(calloc(line->size + 1, sizeof *words));
    for (size_t at = 0, count = 0; at < line->size; at += strlen(line->data + at) + 1)
        words[count++] = line->data + at;
    return words;
}

static char **environment_with(char *variable)
{
    size_t count = 0;
    while (environ[count])
        count++;
    char **variables = must(calloc(count + 2, sizeof *variables));
    memcpy(variables, environ, count * sizeof *variables);
    variables[count] = variable;
    return variables;
}

/* By its name and not through /proc/self/exe, so that a link to a new release is followed. */
static int spawn(void *argument)
{
    struct heir *heir = argument;
    TEXT(line);
    char **words = read_command_line(&line),
         **variables = environment_with(must(heir->variable.data));
    int error = words && words[0]
                    ? posix_spawnp(&heir->pid, words[0], &heir->actions, NULL, words, variables)
                    : ENOENT;
    free(variables);
    free(words);
    return -error;
}

static int start_heir(struct heir *heir, const struct components *components, int ready_fd)
{
    posix_spawn_file_actions_init(&heir->actions);
    bequeath(heir, ready_fd);
    bequeath_sockets(heir, components);
    int result = run_on_thread(spawn, heir);
    posix_spawn_file_actions_destroy(&heir->actions);
    text_release(&heir->variable);
    close(ready_fd);
    return result;
}

static int await_readiness(int fd)
{
    TRY(io_poll(fd, POLLIN, fiber_after(PATIENCE_NS)));
    return read(fd, &(char){0}, 1) == 1 ? 0 : -ERROR_CLOSED;
}

static int reap(void *argument)
{
    struct heir *heir = argument;
    kill(heir->pid, SIGKILL);
    return waitpid(heir->pid, &heir->status, 0) < 0 ? last_error() : 0;
}

static void give_up(struct heir *heir, int error)
{
    IGNORE(run_on_thread(reap, heir));
    if (error != -ERROR_CLOSED)
        log_error("the new binary was not ready in time: this one carries on");
    else if (WIFEXITED(heir->status))
        log_error("the new binary exited with status %d: this one carries on",
                  WEXITSTATUS(heir->status));
    else
        log_error("the new binary ended on signal %d: this one carries on", WTERMSIG(heir->status));
}

int binary_upgrade_run(const struct components *components)
{
    int ends[2] = {-1, -1};
    struct heir heir = {0};
    int result = pipe2(ends, O_CLOEXEC) < 0 ? last_error() : start_heir(&heir, components, ends[1]);
    if (result < 0) {
        log_error("cannot start %s: %s; this one carries on", program_invocation_name,
                  error_text(result));
    } else if ((result = await_readiness(ends[0])) < 0) {
        give_up(&heir, result);
    } else {
        log_info("process %d has taken over", heir.pid);
        systemd_notify("MAINPID=%d", heir.pid);
    }
    if (ends[0] >= 0)
        close(ends[0]);
    return result;
}
