/* It looks at the paths now and then. Unlike inotify, that sees through swapped links at any depth,
 * and works on every file system. */
#include "server/watch.h"

#include "base/digest.h"
#include "server/control.h"

#define PERIOD_NS (250 * MILLISECOND)

/* Files must look the same twice running, so that none is read while it is half written. */
static bool has_settled_anew(uint64_t stamp, uint64_t *last_seen, uint64_t in_use)
{
    bool has_settled = stamp == *last_seen;
    *last_seen = stamp;
    return has_settled && stamp != in_use;
}

int watch_run(void *argument)
{
    struct control *control = argument;
    const char *source =
        control_current(control)->config->watches ? server_config_file(control->arguments) : NULL;
    uint64_t source_seen = 0, files_seen = 0;
    while (fiber_sleep_until(fiber_after(PERIOD_NS)) == 0) {
        const struct generation *current = control_current(control);
        MISTAKES(mistakes);
        if (source &&
            has_settled_anew(digest_add_stamp(0, source), &source_seen, control->source_stamp))
            IGNORE(control_reload(control, &mistakes));
        else if (has_settled_anew(plan_stamp_files(current->config), &files_seen,
                                  current->files_stamp))
            control_refresh_files(control);
    }
    return 0;
}
