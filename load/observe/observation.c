#include "load/observe/observation.h"

#include "load/util/printable.h"

#include <inttypes.h>

static void on_attempt(const struct observer *observer, const struct observed_attempt *attempt)
{
    const struct observation *observation = CONTAINER_OF(observer, struct observation, observer);
    if (observation->trace)
        trace_end_attempt(observation->trace, attempt);
    if (observation->log) {
        TEXT(line);
        attempt_log_write(&line, &observation->context, attempt);
        line_writer_add(observation->log, &line);
    }
}

const struct observer *observation_begin(struct observation *observation, const char *swept_value)
{
    observation->context =
        (struct attempt_log_context){clock_read(CLOCK_REALTIME) - clock_now(), swept_value};
    observation->observer =
        (struct observer){on_attempt, observation->trace ? trace_tracer(observation->trace) : NULL};
    return observation->log || observation->trace ? &observation->observer : NULL;
}

void observation_end(struct observation *observation, struct result *result)
{
    if (!observation->log)
        return;
    struct line_losses losses = line_writer_flush(observation->log);
    observation->log_error = losses.error;
    if (losses.count > 0)
        result_warn(result, "log_incomplete",
                    "--log lacks %" PRIu64 " line%s: %s. The load was not held up for it.",
                    losses.count, plural(losses.count),
                    losses.error ? error_text(losses.error) : "its disk or reader was too slow");
}

void observation_release(struct observation *observation)
{
    line_writer_close(observation->log);
    trace_destroy(observation->trace);
}
