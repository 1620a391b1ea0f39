/* It looks at the paths now and then. Unlike inotify, that sees through swapped links at any depth,
 * and works on every file system. */
#include "server/lifecycle/file_watch.h"

#include "base/log.h"
#include "server/core/resource_check.h"
#include "server/lifecycle/reloader.h"

#define PERIOD_NS (250 * MILLISECOND)

/* A change that failed would not be tried again. */
static bool can_take_up(void)
{
    int result = resource_check();
    if (result < 0)
        log_warning_limited("a file has changed, and has to wait: %s", error_text(result));
    return result == 0;
}

/* Files must look the same twice running, so that none is read while it is half written. */
static bool is_due(uint64_t stamp, uint64_t *last_seen, uint64_t in_use)
{
    bool has_settled = stamp == *last_seen;
    *last_seen = stamp;
    return has_settled && stamp != in_use && can_take_up();
}

static bool config_is_due(struct reloader *reloader, uint64_t *last_seen)
{
    uint64_t now, last_read;
    return reloader_current(reloader)->config->watches &&
           reloader_stamp_config(reloader, &now, &last_read) == 0 &&
           is_due(now, last_seen, last_read);
}

static bool other_files_are_due(const struct generation *current, uint64_t *last_seen)
{
    return current && is_due(reload_plan_stamp_files(current), last_seen, current->files_stamp);
}

int file_watch_run(void *argument)
{
    struct reloader *reloader = argument;
    uint64_t config_seen = 0, files_seen = 0;
    while (fiber_sleep_until(fiber_after(PERIOD_NS)) == 0) {
        DIAGNOSTICS(diagnostics);
        if (config_is_due(reloader, &config_seen))
            IGNORE(reloader_reload(reloader, &diagnostics));
        else if (other_files_are_due(reloader_current(reloader), &files_seen))
            reloader_refresh_files(reloader);
    }
    return 0;
}
