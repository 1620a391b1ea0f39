#include "server/acme/schedule.h"

#include "base/backoff.h"

enum { MINUTE_S = 60, HOUR_S = 3600, DAY_S = 86400, USUAL_ADVICE_PERIOD_S = 6 * HOUR_S };

static int64_t life_of(struct tls_validity validity)
{
    return validity.until_s - validity.from_s;
}

struct acme_schedule acme_schedule_for(struct tls_validity validity, int64_t now_s)
{
    return (struct acme_schedule){validity.until_s, validity.until_s - life_of(validity) / 3,
                                  .ask_at_s = now_s + USUAL_ADVICE_PERIOD_S};
}

void acme_schedule_follow(struct acme_schedule *schedule, const struct acme_advice *advice,
                          struct tls_validity validity, int64_t now_s, struct random *random)
{
    int64_t life_s = life_of(validity), shortest_s = MAX(MIN(life_s / 100, MINUTE_S), 1);
    int64_t period_s = advice->retry_after_s ?: USUAL_ADVICE_PERIOD_S;
    schedule->ask_at_s = now_s + 1 + MIN(MAX(period_s, shortest_s), DAY_S);

    /* Whatever the advice, some time must be left for things to go wrong. */
    int64_t end_s = MIN(advice->end_s, validity.until_s - life_s / 20);
    if (advice->start_s >= end_s)
        return;
    /* The moment is random, but stays put while the window does. */
    if (schedule->renew_at_s < advice->start_s || schedule->renew_at_s > end_s)
        schedule->renew_at_s =
            advice->start_s + (int64_t)random_below(random, (uint64_t)(end_s - advice->start_s));
}

int64_t acme_pause_s(enum acme_setback setback, unsigned failures, struct tls_validity validity,
                     struct random *random)
{
    static const struct backoff backoffs[] = {
        [ACME_OUTAGE] = {2 * SECOND, HOUR_S * SECOND, 2, JITTER_BELOW},
        [ACME_REFUSAL] = {20 * SECOND, 6 * SECOND * HOUR_S, 4, JITTER_BELOW},
    };
    int64_t pause_s = (int64_t)(backoff_ns(&backoffs[setback], failures, random) / SECOND);
    /* The last third of a short life must have room for several attempts too. */
    if (validity.until_s > acme_now_s())
        pause_s = MIN(pause_s, life_of(validity) / 20);
    return MAX(pause_s, 1);
}

bool acme_time_parse(const char *text, int64_t *time_s)
{
    struct tm parts = {0}, zone = {0};
    const char *rest = text ? strptime(text, "%Y-%m-%dT%H:%M:%S", &parts) : NULL;
    if (rest && *rest == '.')
        rest += 1 + strspn(rest + 1, "0123456789");
    if (!rest || !(rest = strptime(rest, "%z", &zone)) || *rest)
        return false;
    *time_s = timegm(&parts) - zone.tm_gmtoff;
    return true;
}

struct acme_time_text acme_time_format(int64_t time_s)
{
    struct acme_time_text result;
    struct tm parts;
    if (!gmtime_r(&(time_t){time_s}, &parts) ||
        !strftime(result.text, sizeof result.text, "%F %T UTC", &parts))
        return (struct acme_time_text){"an unknown time"};
    return result;
}
