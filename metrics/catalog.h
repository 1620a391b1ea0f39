/* Every metric family. The table behind these names drives the exposition and the reference. */
#pragma once

/* Each comment lists the labels whose values metric_open takes, and then the variant label, if
 * there is one. A variant label, such as the status code, has a few numbered values, and each call
 * of metric_count picks one. */
enum metric_family {
    METRIC_REQUESTS,           /* route; variant: the status code */
    METRIC_REQUEST_DURATION,   /* route */
    METRIC_REQUESTS_IN_FLIGHT, /* route */
    METRIC_REQUEST_ERRORS,     /* route; variant: enum failure */
    METRIC_REQUESTS_FAILED,
    METRIC_STAGE_DURATION,            /* stage, upstream */
    METRIC_UPSTREAM_ATTEMPTS,         /* upstream, server; variant: enum attempt_result */
    METRIC_UPSTREAM_RETRIES,          /* upstream */
    METRIC_UPSTREAM_HEDGES,           /* upstream */
    METRIC_UPSTREAM_HEDGE_WINS,       /* upstream */
    METRIC_UPSTREAM_OVER_BUDGET,      /* upstream */
    METRIC_UPSTREAM_LIMIT,            /* upstream */
    METRIC_UPSTREAM_ADMITTED,         /* upstream */
    METRIC_UPSTREAM_QUEUED,           /* upstream */
    METRIC_UPSTREAM_SHED,             /* upstream */
    METRIC_UPSTREAM_WAITING,          /* upstream, priority */
    METRIC_UPSTREAM_ADMISSIONS,       /* upstream, priority; variant: enum admission_result */
    METRIC_UPSTREAM_SERVER_UP,        /* upstream, server */
    METRIC_UPSTREAM_EJECTIONS,        /* upstream, server */
    METRIC_UPSTREAM_HEALTH_CHECKS,    /* upstream, server; variant: enum io_result */
    METRIC_UPSTREAM_SERVER_DRAINING,  /* upstream, server */
    METRIC_UPSTREAM_SERVER_IN_FLIGHT, /* upstream, server */
    METRIC_MIRROR_COPIES,             /* route; variant: enum mirror_result */
    METRIC_MIRROR_DROPPED,            /* route, reason */
    METRIC_MIRROR_RESPONSES,          /* route; variant: the status code */
    METRIC_MIRROR_DURATION,           /* route, side */
    METRIC_FILE_RESPONSES,            /* route, source */
    METRIC_FILE_CACHE_BYTES,          /* none */
    METRIC_CACHE_REQUESTS,            /* route; variant: enum cache_outcome */
    METRIC_CACHE_BYTES,               /* none */
    METRIC_CACHE_CAPACITY,            /* none */
    METRIC_CACHE_ENTRIES,             /* none */
    METRIC_CACHE_EVICTIONS,           /* none */
    METRIC_CACHE_PURGED,              /* none */
    METRIC_COMPRESSED_RESPONSES,      /* route, coding */
    METRIC_COMPRESSION_INPUT,         /* route, coding */
    METRIC_COMPRESSION_OUTPUT,        /* route, coding */
    METRIC_AUTH_CHECKS,               /* route, method; variant: enum auth_result */
    METRIC_AUTH_KEY_FETCHES,          /* url; variant: enum io_result */
    METRIC_CORS_REQUESTS,             /* route, result */
    METRIC_PHP_REQUESTS,              /* route, kind */
    METRIC_BUFFERED_BODIES,           /* upstream, direction, place */
    METRIC_BUFFERED_BYTES,            /* place */
    METRIC_CONNECTIONS_LIMITED,       /* listener */
    METRIC_CONNECTIONS,               /* listener */
    METRIC_CONNECTIONS_OPEN,          /* listener */
    METRIC_TLS_HANDSHAKE_FAILURES,    /* listener */
    METRIC_TLS_HANDSHAKES,            /* listener, resumed */
    METRIC_TLS_CERTIFICATE_EXPIRY,    /* file, name */
    METRIC_ACME_EXPIRY,               /* name */
    METRIC_ACME_RENEWAL,              /* name */
    METRIC_ACME_FAILURES,             /* name */
    METRIC_ACME_ORDERS,               /* name; variant: enum io_result */
    METRIC_QUIC_CONNECTIONS,          /* listener */
    METRIC_QUIC_STATELESS_REPLIES,    /* listener, kind */
    METRIC_QUIC_PACKETS_SENT,         /* listener */
    METRIC_QUIC_PACKETS_LOST,         /* listener */
    METRIC_DNS_LOOKUPS,               /* upstream, server; variant: enum io_result */
    METRIC_TUNNELS_OPEN,              /* none */
    METRIC_TCP_CONNECTIONS,           /* listener, upstream */
    METRIC_TCP_CONNECTIONS_OPEN,      /* listener, upstream */
    METRIC_TCP_ERRORS,                /* listener, upstream; variant: enum failure */
    METRIC_TCP_RECEIVED,              /* listener, upstream */
    METRIC_TCP_SENT,                  /* listener, upstream */
    METRIC_CONFIG_RELOADS,            /* variant: enum reload_result */
    METRIC_CONFIG_LAST_RELOAD_SUCCESSFUL,
    METRIC_ACCESS_LOG_DROPPED, /* reason */
    METRIC_TRACE_SPANS_EXPORTED,
    METRIC_TRACE_SPANS_DROPPED, /* reason */
    METRIC_IO_OPS,              /* op; variant: enum io_result */
    METRIC_IO_OP_DURATION,      /* op */
    METRIC_SCHED_STEALS,        /* worker */
    METRIC_SCHED_BUSY,          /* worker */
    METRIC_SCHED_PASSES,        /* worker */
    METRIC_SCHED_SWITCHES,      /* worker */
    METRIC_SCHED_STALLS,        /* worker */
    METRIC_SCHED_LOST_WAKEUPS,
    METRIC_SCHED_FIBERS,
    METRIC_LOAD_OPS,           /* phase, op; variant: enum op_result */
    METRIC_LOAD_RESPONSE,      /* phase, op */
    METRIC_LOAD_RESPONSES,     /* phase, op; variant: the status code */
    METRIC_LOAD_ERRORS,        /* phase, op, class */
    METRIC_LOAD_OPS_IN_FLIGHT, /* phase, op */
    METRIC_LOAD_FIRST_EVENT,   /* phase, op */
    METRIC_LOAD_EVENT_GAP,     /* phase, op */
    METRIC_LOAD_STANZAS,       /* phase, journey, result */
    METRIC_LOAD_STANZA,        /* phase, journey */
    METRIC_LOAD_USERS,         /* phase */
    METRIC_LOAD_TARGET_RATE,   /* phase */
    METRIC_BUILD_INFO,         /* version, io */
    METRIC_FAMILY_COUNT,
};

enum io_result { IO_RESULT_OK, IO_RESULT_ERROR, IO_RESULT_CANCELLED, IO_RESULT_COUNT };

enum attempt_result {
    ATTEMPT_RESULT_SUCCESS,
    ATTEMPT_RESULT_FAILURE,
    ATTEMPT_RESULT_CANCELLED,
    ATTEMPT_RESULT_COUNT,
};

enum mirror_result {
    MIRROR_SAME, /* status as the real request's */
    MIRROR_DIFFERENT,
    MIRROR_FAILED,     /* the copy got no response */
    MIRROR_UNCOMPARED, /* the real request got none */
    MIRROR_RESULT_COUNT,
};

enum admission_result {
    ADMISSION_ADMITTED,
    ADMISSION_SHED,
    ADMISSION_CLIENT_DEADLINE,
    ADMISSION_CANCELLED,
    ADMISSION_RESULT_COUNT,
};

enum auth_result { AUTH_ALLOWED, AUTH_DENIED, AUTH_ERROR, AUTH_RESULT_COUNT };

enum cache_outcome {
    CACHE_OUTCOME_HIT,         /* a fresh response from the store */
    CACHE_OUTCOME_STALE,       /* a stale one: while it is revalidated, or in place of an error */
    CACHE_OUTCOME_COLLAPSED,   /* the response that another request was fetching */
    CACHE_OUTCOME_REVALIDATED, /* a stored one, after the upstream's 304 */
    CACHE_OUTCOME_MISS,        /* the upstream's, whether it could be stored or not */
    CACHE_OUTCOME_BYPASS,      /* the store was not asked */
    CACHE_OUTCOME_COUNT,
};

enum reload_result { RELOAD_SUCCESS, RELOAD_FAILURE, RELOAD_RESULT_COUNT };

enum op_result { OP_OK, OP_FAILED, OP_SKIPPED, OP_CUT_OFF, OP_UNSENT, OP_RESULT_COUNT };

enum metric_type { METRIC_TYPE_COUNTER, METRIC_TYPE_GAUGE, METRIC_TYPE_HISTOGRAM };

enum { MAX_METRIC_LABELS = 3 };

struct variant_label {
    const char *name;
    unsigned count;
    /* How many variants, from 0, are exposed while they are still zero. */
    unsigned always_exposed;
    /* NULL if the variant's number is the label's value. */
    const char *(*value)(unsigned variant);
};

struct family_info {
    const char *name;
    enum metric_type type;
    const char *help;
    const char *labels[MAX_METRIC_LABELS + 1]; /* ends in a NULL */
    const struct variant_label *variant;       /* may be NULL */
};

const struct family_info *family_info(enum metric_family family);

/* As Prometheus spells it. */
const char *metric_type_name(enum metric_type type);
