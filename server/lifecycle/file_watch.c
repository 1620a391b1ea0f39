/* It looks at the paths now and then. Unlike inotify, that sees through swapped links at any depth,
 * and works on every file system. */
#include "server/lifecycle/file_watch.h"

#include "base/hash/fingerprint.h"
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

int file_watch_run(void *argument)
{
    struct reloader *reloader = argument;
    const char *source = reloader_current(reloader)->config->watches
                             ? server_config_file(reloader->arguments)
                             : NULL;
    uint64_t source_seen = 0, files_seen = 0;
    while (fiber_sleep_until(fiber_after(PERIOD_NS)) == 0) {
        const struct generation *current = reloader_current(reloader);
        DIAGNOSTICS(diagnostics);
        if (source &&
            is_due(fingerprint_add_stamp(0, source), &source_seen, reloader->source_stamp))
            IGNORE(reloader_reload(reloader, &diagnostics));
        else if (is_due(reload_plan_stamp_files(current), &files_seen, current->files_stamp))
            reloader_refresh_files(reloader);
    }
    return 0;
}
