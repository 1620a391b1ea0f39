/* When to renew a certificate, and when to try again. Times are in seconds since 1970, since they
 * come from certificates and outlast the process. */
#pragma once

#include "base/clock.h"
#include "base/random.h"
#include "tls/certificate.h"

struct acme_schedule {
    int64_t expires_at_s; /* of the certificate that it is for; 0 with none */
    int64_t renew_at_s;
    int64_t ask_at_s;     /* for the authority's advice (RFC 9773) */
    int64_t hold_until_s; /* the authority's Retry-After */
};

static inline int64_t acme_now_s(void)
{
    return (int64_t)(clock_read(CLOCK_REALTIME) / SECOND);
}

/* Renews with a third of the life left. */
struct acme_schedule acme_schedule_for(struct tls_validity validity, int64_t now_s);

/* Zeroes are no advice. */
struct acme_advice {
    int64_t start_s, end_s; /* the window to renew in */
    int64_t retry_after_s;
};

void acme_schedule_follow(struct acme_schedule *schedule, const struct acme_advice *advice,
                          struct tls_validity validity, int64_t now_s, struct random *random);

enum acme_setback {
    ACME_OUTAGE,  /* which may be over at any moment */
    ACME_REFUSAL, /* which someone has to fix, and which authorities count against a limit */
};

/* The pause after this many earlier failures in a row: at least a second. `validity` is zeroes if
 * there is no certificate. */
int64_t acme_pause_s(enum acme_setback setback, unsigned failures, struct tls_validity validity,
                     struct random *random);

/* Reads a time of RFC 3339. `text` may be NULL. */
MUST_CHECK bool acme_time_parse(const char *text, int64_t *time_s);

struct acme_time_text {
    char text[sizeof "9999-12-31 23:59:59 UTC"];
};

struct acme_time_text acme_time_format(int64_t time_s);
