#include "server/upstream/outlier.h"

#include "base/clock.h"

#include <math.h>

enum {
    RELIABLE_FAILURES = 5, /* the most among a reliable server's last 16 attempts */
    ERRORS_TO_PROBE = 3,
    FADING_DURATIONS = 10, /* so many first ejections' worth of good behaviour undo one doubling */
};

#define PROBE_IDLE_NS (30 * SECOND)
#define SIGNIFICANCE_LEVEL 1e-9

static bool is_reliable(const struct server_health *health, uint64_t now_ns)
{
    uint64_t failures = health->failures;
    return server_is_available(health, now_ns) && !health->draining && !(failures & 1) &&
           __builtin_popcount((uint16_t)failures) <= RELIABLE_FAILURES;
}

/* Where all are failing, as under overload, an ejection would only add to the others' load. */
static bool has_replacement(const struct outlier_input *input, const struct server_health *health)
{
    for (size_t i = 0; i < input->count; i++) {
        const struct server_health *other = input->candidates[i].health;
        if (other != health && is_reliable(other, input->now_ns))
            return true;
    }
    return false;
}

static unsigned count_doublings(const struct outlier_input *input,
                                const struct server_health *health)
{
    uint64_t since_ns = health->good_since_ns, ejections = health->ejections;
    uint64_t good_ns = since_ns ? clock_between(since_ns, input->now_ns) : 0;
    uint64_t faded = good_ns / (FADING_DURATIONS * input->config->duration_ns);
    return (unsigned)(ejections - MIN(ejections, faded));
}

/* The server is marked before the last look at the others. So of two workers that eject each
 * other's replacements, at least one sees the other's mark, and backs out. */
static bool mark(const struct outlier_input *input, struct server_health *health,
                 uint64_t duration_ns)
{
    uint64_t before_ns = health->ejected_until_ns;
    if (before_ns > input->now_ns || !has_replacement(input, health) ||
        !atomic_compare_exchange_strong(&health->ejected_until_ns, &before_ns,
                                        input->now_ns + duration_ns))
        return false;
    if (has_replacement(input, health))
        return true;
    health->ejected_until_ns = before_ns;
    return false;
}

static void close_probe(struct outlier_probe *probe, const struct server_health *health)
{
    if (probe->target != health)
        return;
    probe->target = NULL;
    probe->open_until_ns = 0;
}

/* Its failures are kept, so that one more on its return ejects it again. */
static enum outlier_action eject(const struct outlier_input *input, struct server_health *health)
{
    const struct ejection_config *config = input->config;
    unsigned doublings = count_doublings(input, health);
    bool is_longest = config->duration_ns > config->max_duration_ns >> doublings;
    if (!mark(input, health,
              is_longest ? config->max_duration_ns : config->duration_ns << doublings))
        return OUTLIER_NONE;
    health->ejections = doublings + !is_longest;
    health->good_since_ns = 0;
    close_probe(input->probe, health);
    return OUTLIER_EJECTED;
}

static enum outlier_action observe_success(const struct outlier_input *input,
                                           struct server_health *health)
{
    if (health->failures)
        health->failures = health->failures << 1;
    if (health->errors)
        health->errors = 0;
    close_probe(input->probe, health);
    if (outlier_probe_is_open(input->probe, input->now_ns))
        input->probe->successes++;
    if (!health->ejections || health->good_since_ns)
        return OUTLIER_NONE;
    return atomic_exchange(&health->good_since_ns, input->now_ns) ? OUTLIER_NONE
                                                                  : OUTLIER_RECOVERED;
}

static enum outlier_action observe_gateway_error(const struct outlier_input *input,
                                                 struct server_health *health)
{
    uint64_t failures = health->failures << 1 | 1;
    uint64_t enough = UINT64_MAX >> (EJECTION_FAILURES_LIMIT - input->config->failures);
    health->failures = failures;
    return (failures & enough) == enough ? eject(input, health) : OUTLIER_NONE;
}

static void open_probe(struct outlier_probe *probe, const struct server_health *health,
                       uint64_t now_ns)
{
    probe->own_errors = 0;
    probe->errors = 0;
    probe->successes = 0;
    probe->target = health;
    probe->open_until_ns = now_ns + PROBE_IDLE_NS;
}

/* The chance that a server like the others would have drawn nothing but requests that err. */
static double p_value(const struct outlier_probe *probe)
{
    double errors = (double)probe->errors;
    return pow((errors + 1) / (errors + 1 + (double)probe->successes), (double)probe->own_errors);
}

static enum outlier_action observe_5xx(const struct outlier_input *input,
                                       struct server_health *health)
{
    struct outlier_probe *probe = input->probe;
    bool needs_probe = ++health->errors >= ERRORS_TO_PROBE;
    if (!outlier_probe_is_open(probe, input->now_ns)) {
        if (needs_probe)
            open_probe(probe, health, input->now_ns);
        return OUTLIER_NONE;
    }
    probe->errors++;
    if (probe->target != health)
        return OUTLIER_NONE;
    probe->own_errors++;
    probe->open_until_ns = input->now_ns + PROBE_IDLE_NS;
    return p_value(probe) < SIGNIFICANCE_LEVEL ? eject(input, health) : OUTLIER_NONE;
}

enum outlier_action outlier_observe(const struct outlier_input *input, struct server_health *health,
                                    enum server_outcome outcome)
{
    /* What was in flight when it was ejected is no news. */
    if (outcome == SERVER_IGNORED || server_is_ejected(health, input->now_ns))
        return OUTLIER_NONE;
    if (outcome == SERVER_OK)
        return observe_success(input, health);
    return outcome == SERVER_GATEWAY_ERROR ? observe_gateway_error(input, health)
                                           : observe_5xx(input, health);
}

void outlier_reset(struct server_health *health, uint64_t now_ns)
{
    health->failures = 0;
    if (server_is_ejected(health, now_ns))
        health->ejected_until_ns = now_ns;
}
