#include "server/upstream/outlier.h"

#include "base/clock.h"

#include <math.h>

enum {
    SOUND_FAILURES = 5, /* the most among a sound server's last 16 attempts */
    SUSPICIOUS_ERRORS = 3,
    FADING_DURATIONS = 10, /* so many first ejections' worth of good behaviour undo one doubling */
};

#define TRIAL_SILENCE_NS (30 * SECOND)
#define REASONABLE_DOUBT 1e-9

static bool is_sound(const struct standing *standing, uint64_t now_ns)
{
    uint64_t failures = standing->failures;
    return standing_is_fit(standing, now_ns) && !(failures & 1) &&
           __builtin_popcount((uint16_t)failures) <= SOUND_FAILURES;
}

/* Where all are failing, as under overload, an ejection would only add to the others' load. */
static bool has_stand_in(const struct hearing *hearing, const struct standing *standing)
{
    for (size_t i = 0; i < hearing->count; i++) {
        const struct standing *other = hearing->nominees[i].standing;
        if (other != standing && is_sound(other, hearing->now_ns))
            return true;
    }
    return false;
}

static unsigned count_doublings(const struct hearing *hearing, const struct standing *standing)
{
    uint64_t since_ns = standing->good_since_ns, ejections = standing->ejections;
    uint64_t good_ns = since_ns ? clock_between(since_ns, hearing->now_ns) : 0;
    uint64_t faded = good_ns / (FADING_DURATIONS * hearing->config->duration_ns);
    return (unsigned)(ejections - MIN(ejections, faded));
}

/* The server is marked before the last look at the others. So of two workers that eject each
 * other's stand-ins, at least one sees the other's mark, and backs out. */
static bool mark(const struct hearing *hearing, struct standing *standing, uint64_t duration_ns)
{
    uint64_t before_ns = standing->ejected_until_ns;
    if (before_ns > hearing->now_ns || !has_stand_in(hearing, standing) ||
        !atomic_compare_exchange_strong(&standing->ejected_until_ns, &before_ns,
                                        hearing->now_ns + duration_ns))
        return false;
    if (has_stand_in(hearing, standing))
        return true;
    standing->ejected_until_ns = before_ns;
    return false;
}

static void close_trial(struct trial *trial, const struct standing *standing)
{
    if (trial->suspect != standing)
        return;
    trial->suspect = NULL;
    trial->open_until_ns = 0;
}

/* Its failures are kept, so that one more on its return ejects it again. */
static enum ruling eject(const struct hearing *hearing, struct standing *standing)
{
    const struct ejection_config *config = hearing->config;
    unsigned doublings = count_doublings(hearing, standing);
    bool is_longest = config->duration_ns > config->max_duration_ns >> doublings;
    if (!mark(hearing, standing,
              is_longest ? config->max_duration_ns : config->duration_ns << doublings))
        return RULING_NONE;
    standing->ejections = doublings + !is_longest;
    standing->good_since_ns = 0;
    close_trial(hearing->trial, standing);
    return RULING_EJECTED;
}

static enum ruling judge_success(const struct hearing *hearing, struct standing *standing)
{
    if (standing->failures)
        standing->failures = standing->failures << 1;
    if (standing->errors)
        standing->errors = 0;
    close_trial(hearing->trial, standing);
    if (trial_is_open(hearing->trial, hearing->now_ns))
        hearing->trial->successes++;
    if (!standing->ejections || standing->good_since_ns)
        return RULING_NONE;
    return atomic_exchange(&standing->good_since_ns, hearing->now_ns) ? RULING_NONE
                                                                      : RULING_RECOVERED;
}

static enum ruling judge_failure(const struct hearing *hearing, struct standing *standing)
{
    uint64_t failures = standing->failures << 1 | 1;
    uint64_t enough = UINT64_MAX >> (EJECTION_FAILURES_LIMIT - hearing->config->failures);
    standing->failures = failures;
    return (failures & enough) == enough ? eject(hearing, standing) : RULING_NONE;
}

static void open_trial(struct trial *trial, const struct standing *standing, uint64_t now_ns)
{
    trial->own_errors = 0;
    trial->errors = 0;
    trial->successes = 0;
    trial->suspect = standing;
    trial->open_until_ns = now_ns + TRIAL_SILENCE_NS;
}

/* The chance that a server like the others would have drawn nothing but requests that err. */
static double doubt_of(const struct trial *trial)
{
    double errors = (double)trial->errors;
    return pow((errors + 1) / (errors + 1 + (double)trial->successes), (double)trial->own_errors);
}

static enum ruling judge_error(const struct hearing *hearing, struct standing *standing)
{
    struct trial *trial = hearing->trial;
    bool is_suspicious = ++standing->errors >= SUSPICIOUS_ERRORS;
    if (!trial_is_open(trial, hearing->now_ns)) {
        if (is_suspicious)
            open_trial(trial, standing, hearing->now_ns);
        return RULING_NONE;
    }
    trial->errors++;
    if (trial->suspect != standing)
        return RULING_NONE;
    trial->own_errors++;
    trial->open_until_ns = hearing->now_ns + TRIAL_SILENCE_NS;
    return doubt_of(trial) < REASONABLE_DOUBT ? eject(hearing, standing) : RULING_NONE;
}

enum ruling ejection_judge(const struct hearing *hearing, struct standing *standing,
                           enum server_verdict verdict)
{
    /* What was in flight when it was ejected is no news. */
    if (verdict == SERVER_NOT_JUDGED || standing_is_ejected(standing, hearing->now_ns))
        return RULING_NONE;
    if (verdict == SERVER_WORKED)
        return judge_success(hearing, standing);
    return verdict == SERVER_FAILED ? judge_failure(hearing, standing)
                                    : judge_error(hearing, standing);
}

void ejection_pardon(struct standing *standing, uint64_t now_ns)
{
    standing->failures = 0;
    if (standing_is_ejected(standing, now_ns))
        standing->ejected_until_ns = now_ns;
}
