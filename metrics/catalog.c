#include "metrics/catalog.h"

#include "metrics/failure.h"

#include <stddef.h>

static const char *failure_name(unsigned failure)
{
    return failure_info(failure)->name;
}

static const char *attempt_result_name(unsigned result)
{
    static const char *const names[ATTEMPT_RESULT_COUNT] = {"success", "failure", "cancelled"};
    return names[result];
}

static const char *admission_result_name(unsigned result)
{
    static const char *const names[ADMISSION_RESULT_COUNT] = {"admitted", "shed", "client_deadline",
                                                              "cancelled"};
    return names[result];
}

static const char *io_result_name(unsigned result)
{
    static const char *const names[IO_RESULT_COUNT] = {"ok", "error", "cancelled"};
    return names[result];
}

static const char *op_result_name(unsigned result)
{
    static const char *const names[OP_RESULT_COUNT] = {"ok", "failed", "skipped", "cut_off",
                                                       "unsent"};
    return names[result];
}

static const char *reload_result_name(unsigned result)
{
    return result == RELOAD_SUCCESS ? "success" : "failure";
}

static const char *auth_result_name(unsigned result)
{
    static const char *const names[AUTH_RESULT_COUNT] = {"allowed", "denied", "error"};
    return names[result];
}

static const char *mirror_result_name(unsigned result)
{
    static const char *const names[MIRROR_RESULT_COUNT] = {"same", "different", "failed",
                                                           "uncompared"};
    return names[result];
}

static const char *cache_outcome_name(unsigned outcome)
{
    static const char *const names[CACHE_OUTCOME_COUNT] = {"hit",         "stale", "collapsed",
                                                           "revalidated", "miss",  "bypass"};
    return names[outcome];
}

static const struct variant_label by_cache_outcome = {"outcome", CACHE_OUTCOME_COUNT,
                                                      CACHE_OUTCOME_COUNT, cache_outcome_name};
static const struct variant_label by_mirror_result = {"result", MIRROR_RESULT_COUNT,
                                                      MIRROR_RESULT_COUNT, mirror_result_name};
static const struct variant_label by_auth_result = {"result", AUTH_RESULT_COUNT, AUTH_RESULT_COUNT,
                                                    auth_result_name};
static const struct variant_label by_reload_result = {"result", RELOAD_RESULT_COUNT,
                                                      RELOAD_RESULT_COUNT, reload_result_name};
static const struct variant_label by_op_result = {"result", OP_RESULT_COUNT, OP_RESULT_COUNT,
                                                  op_result_name};
static const struct variant_label by_admission_result = {
    "result", ADMISSION_RESULT_COUNT, ADMISSION_RESULT_COUNT, admission_result_name};
static const struct variant_label by_status = {"code", 1000, 0, NULL};
static const struct variant_label by_failure = {"error", FAILURE_COUNT, 0, failure_name};
static const struct variant_label by_io_result = {"result", IO_RESULT_COUNT, IO_RESULT_COUNT,
                                                  io_result_name};
static const struct variant_label by_attempt_result = {"result", ATTEMPT_RESULT_COUNT,
                                                       ATTEMPT_RESULT_COUNT, attempt_result_name};

#define COUNTER(name_) .name = "weft_" name_ "_total", .type = METRIC_TYPE_COUNTER
#define GAUGE(name_) .name = "weft_" name_, .type = METRIC_TYPE_GAUGE
#define HISTOGRAM(name_) .name = "weft_" name_ "_seconds", .type = METRIC_TYPE_HISTOGRAM

static const struct family_info families[METRIC_FAMILY_COUNT] = {
    [METRIC_REQUESTS] = {COUNTER("requests"), .labels = {"route"}, .variant = &by_status,
                         .help = "Requests that have ended, by status code."},
    [METRIC_REQUEST_DURATION] = {HISTOGRAM("request_duration"), .labels = {"route"},
                                 .help = "Time from a request's head to the end of its response."},
    [METRIC_REQUESTS_IN_FLIGHT] = {GAUGE("requests_in_flight"), .labels = {"route"},
                                   .help = "Requests that have begun and not ended."},
    [METRIC_REQUEST_ERRORS] = {COUNTER("request_errors"), .labels = {"route"},
                               .variant = &by_failure, .help = "Requests that failed, by cause."},
    [METRIC_REQUESTS_FAILED] = {COUNTER("requests_failed"), .labels = {"route"},
                                .help = "Requests that got a 5xx or ended in an error."},
    [METRIC_STAGE_DURATION] = {HISTOGRAM("stage_duration"), .labels = {"stage", "upstream"},
                               .help = "Time spent in each stage of serving a request."},
    [METRIC_UPSTREAM_ATTEMPTS] = {COUNTER("upstream_attempts"), .labels = {"upstream", "server"},
                                  .variant = &by_attempt_result,
                                  .help = "Attempts to get a response from an upstream server."},
    [METRIC_UPSTREAM_RETRIES] = {COUNTER("upstream_retries"), .labels = {"upstream"},
                                 .help = "Times that a request was to be sent again."},
    [METRIC_UPSTREAM_HEDGES] = {COUNTER("upstream_hedges"), .labels = {"upstream"},
                                .help = "Second attempts made beside a slow first one."},
    [METRIC_UPSTREAM_HEDGE_WINS] = {COUNTER("upstream_hedge_wins"), .labels = {"upstream"},
                                    .help = "Hedges whose answer came first."},
    [METRIC_UPSTREAM_OVER_BUDGET] = {COUNTER("upstream_over_budget"), .labels = {"upstream"},
                                     .help = "Retries and hedges that the budget did not allow."},
    [METRIC_UPSTREAM_LIMIT] =
        {GAUGE("upstream_concurrency_limit"), .labels = {"upstream"},
         .help = "The limit in force; +Inf while `auto` has found no need for one."},
    [METRIC_UPSTREAM_ADMITTED] = {GAUGE("upstream_concurrency"), .labels = {"upstream"},
                                  .help = "Attempts that count against that limit."},
    [METRIC_UPSTREAM_QUEUED] = {GAUGE("upstream_queue_length"), .labels = {"upstream"},
                                .help = "Requests that wait for room under the limit."},
    [METRIC_UPSTREAM_SHED] = {COUNTER("upstream_shed"), .labels = {"upstream"},
                              .help = "Requests that were turned away from the queue, except for "
                                      "their clients' own deadlines."},
    [METRIC_UPSTREAM_WAITING] = {GAUGE("upstream_waiting"), .labels = {"upstream", "priority"},
                                 .help =
                                     "Requests that wait for room under the limit, by priority."},
    [METRIC_UPSTREAM_ADMISSIONS] =
        {COUNTER("upstream_admissions"), .labels = {"upstream", "priority"},
         .variant = &by_admission_result,
         .help = "Attempts that asked for room under the limit, by what became of them."},
    [METRIC_UPSTREAM_SERVER_UP] =
        {GAUGE("upstream_server_up"), .labels = {"upstream", "server"},
         .help = "1 unless the server is ejected or fails its health checks."},
    [METRIC_UPSTREAM_EJECTIONS] = {COUNTER("upstream_ejections"), .labels = {"upstream", "server"},
                                   .help =
                                       "Times that a server was taken out for failing requests."},
    [METRIC_UPSTREAM_HEALTH_CHECKS] = {COUNTER("upstream_health_checks"),
                                       .labels = {"upstream", "server"}, .variant = &by_io_result,
                                       .help = "Health checks that have ended."},
    [METRIC_UPSTREAM_SERVER_DRAINING] = {GAUGE("upstream_server_draining"),
                                         .labels = {"upstream", "server"},
                                         .help =
                                             "1 while a drain keeps new requests from the server."},
    [METRIC_UPSTREAM_SERVER_IN_FLIGHT] =
        {GAUGE("upstream_server_in_flight"), .labels = {"upstream", "server"},
         .help = "Requests, WebSockets and TCP connections that the server has now."},
    [METRIC_MIRROR_COPIES] =
        {COUNTER("mirror_copies"), .labels = {"route"}, .variant = &by_mirror_result,
         .help = "Copies sent to a mirror, by how their status compares with the real one."},
    [METRIC_MIRROR_DROPPED] = {COUNTER("mirror_dropped"), .labels = {"route", "reason"},
                               .help = "Copies that were not sent to a mirror."},
    [METRIC_MIRROR_RESPONSES] = {COUNTER("mirror_responses"), .labels = {"route"},
                                 .variant = &by_status,
                                 .help = "A mirror's responses, by status code."},
    [METRIC_MIRROR_DURATION] =
        {HISTOGRAM("mirror_duration"), .labels = {"route", "side"},
         .help = "Time to the response's head, for requests that both sides answered."},
    [METRIC_FILE_RESPONSES] = {COUNTER("file_responses"), .labels = {"route", "source"},
                               .help = "Files that were served, from `memory` or from `disk`."},
    [METRIC_FILE_CACHE_BYTES] = {GAUGE("file_cache_bytes"),
                                 .help = "Memory that holds small files."},
    [METRIC_CACHE_REQUESTS] = {COUNTER("cache_requests"), .labels = {"route"},
                               .variant = &by_cache_outcome,
                               .help =
                                   "Requests on a route with a cache, by how they were answered."},
    [METRIC_CACHE_BYTES] = {GAUGE("cache_bytes"), .help = "Memory that the cache holds."},
    [METRIC_CACHE_CAPACITY] = {GAUGE("cache_capacity_bytes"),
                               .help = "The most that the cache may hold: its `size`."},
    [METRIC_CACHE_ENTRIES] = {GAUGE("cache_entries"), .help = "Entries in the cache."},
    [METRIC_CACHE_EVICTIONS] = {COUNTER("cache_evictions"),
                                .help = "Entries that were dropped to make room."},
    [METRIC_CACHE_PURGED] = {COUNTER("cache_purged"),
                             .help = "Entries that `DELETE /cache` has removed."},
    [METRIC_COMPRESSED_RESPONSES] = {COUNTER("compressed_responses"), .labels = {"route", "coding"},
                                     .help = "Responses that weft has compressed."},
    [METRIC_COMPRESSION_INPUT] = {COUNTER("compression_input_bytes"), .labels = {"route", "coding"},
                                  .help = "Bytes of bodies before compression."},
    [METRIC_COMPRESSION_OUTPUT] = {COUNTER("compression_output_bytes"),
                                   .labels = {"route", "coding"},
                                   .help = "Bytes of bodies after compression."},
    [METRIC_AUTH_CHECKS] = {COUNTER("auth_checks"), .labels = {"route", "method"},
                            .variant = &by_auth_result,
                            .help = "Checks of access, by `address`, `basic`, `jwt` or `forward`."},
    [METRIC_AUTH_KEY_FETCHES] = {COUNTER("auth_key_fetches"), .labels = {"url"},
                                 .variant = &by_io_result,
                                 .help = "Times that a JWKS was fetched."},
    [METRIC_CORS_REQUESTS] =
        {COUNTER("cors_requests"), .labels = {"route", "result"},
         .help = "Requests and preflights from an origin that was `allowed` or `denied`."},
    [METRIC_PHP_REQUESTS] =
        {COUNTER("php_requests"), .labels = {"route", "kind"},
         .help = "Requests that went to a `file`, a `script` or the `front_controller`."},
    [METRIC_BUFFERED_BODIES] = {COUNTER("buffered_bodies"),
                                .labels = {"upstream", "direction", "place"},
                                .help = "Bodies that were buffered in `memory`, in a `file`, or "
                                        "only `partly` for lack of room."},
    [METRIC_BUFFERED_BYTES] = {GAUGE("buffered_bytes"), .labels = {"place"},
                               .help =
                                   "Bytes of bodies that are buffered in `memory` or in a `file`."},
    [METRIC_CONNECTIONS_LIMITED] =
        {COUNTER("connections_limited"), .labels = {"listener"},
         .help = "Times that a client had to wait at the cap on connections."},
    [METRIC_CONNECTIONS] = {COUNTER("connections"), .labels = {"listener"},
                            .help = "Connections accepted from clients."},
    [METRIC_CONNECTIONS_OPEN] = {GAUGE("connections_open"), .labels = {"listener"},
                                 .help = "Client connections that are open, idle ones included."},
    [METRIC_TLS_HANDSHAKE_FAILURES] = {COUNTER("tls_handshake_failures"), .labels = {"listener"},
                                       .help = "TLS handshakes with clients that did not finish."},
    [METRIC_TLS_HANDSHAKES] = {COUNTER("tls_handshakes"), .labels = {"listener", "resumed"},
                               .help = "TLS handshakes with clients that finished."},
    [METRIC_QUIC_CONNECTIONS] = {COUNTER("quic_connections"), .labels = {"listener"},
                                 .help = "HTTP/3 connections whose handshake finished."},
    [METRIC_QUIC_STATELESS_REPLIES] =
        {COUNTER("quic_stateless_replies"), .labels = {"listener", "kind"},
         .help = "QUIC packets that were answered without a connection: with a retry, "
                 "version_negotiation, reset or refusal."},
    [METRIC_QUIC_PACKETS_SENT] = {COUNTER("quic_packets_sent"), .labels = {"listener"},
                                  .help = "QUIC packets sent, counted as each connection ends."},
    [METRIC_QUIC_PACKETS_LOST] = {COUNTER("quic_packets_lost"), .labels = {"listener"},
                                  .help = "QUIC packets lost, counted as each connection ends."},
    [METRIC_TLS_CERTIFICATE_EXPIRY] =
        {GAUGE("tls_certificate_expiry_timestamp_seconds"), .labels = {"file", "name"},
         .help = "When a certificate that weft presents expires, in Unix time."},
    [METRIC_ACME_EXPIRY] =
        {GAUGE("acme_certificate_expiry_timestamp_seconds"), .labels = {"name"},
         .help = "When an automatic certificate expires, in Unix time; 0 while there is none."},
    [METRIC_ACME_RENEWAL] =
        {GAUGE("acme_renewal_timestamp_seconds"), .labels = {"name"},
         .help = "When it is due for renewal, in Unix time; 0 while there is none."},
    [METRIC_ACME_FAILURES] =
        {GAUGE("acme_consecutive_failures"), .labels = {"name"},
         .help = "Attempts to get a certificate that have failed since the last success."},
    [METRIC_ACME_ORDERS] = {COUNTER("acme_orders"), .labels = {"name"}, .variant = &by_io_result,
                            .help = "Attempts to get or renew a certificate."},
    [METRIC_DNS_LOOKUPS] = {COUNTER("dns_lookups"), .labels = {"upstream", "server"},
                            .variant = &by_io_result,
                            .help = "Look-ups of an upstream server's name."},
    [METRIC_TUNNELS_OPEN] = {GAUGE("tunnels_open"),
                             .help = "WebSockets and other upgraded connections that are open."},
    [METRIC_TCP_CONNECTIONS] = {COUNTER("tcp_connections"), .labels = {"listener", "upstream"},
                                .help =
                                    "Connections that a TCP listener has taken for an upstream."},
    [METRIC_TCP_CONNECTIONS_OPEN] =
        {GAUGE("tcp_connections_open"), .labels = {"listener", "upstream"},
         .help = "TCP connections that are being relayed, or wait for a server."},
    [METRIC_TCP_ERRORS] = {COUNTER("tcp_errors"), .labels = {"listener", "upstream"},
                           .variant = &by_failure,
                           .help = "TCP connections that failed, by cause."},
    [METRIC_TCP_RECEIVED] = {COUNTER("tcp_received_bytes"), .labels = {"listener", "upstream"},
                             .help = "Bytes relayed from the clients of a TCP listener."},
    [METRIC_TCP_SENT] = {COUNTER("tcp_sent_bytes"), .labels = {"listener", "upstream"},
                         .help = "Bytes relayed to the clients of a TCP listener."},
    [METRIC_CONFIG_RELOADS] = {COUNTER("config_reloads"), .variant = &by_reload_result,
                               .help = "Reloads of the configuration."},
    [METRIC_CONFIG_LAST_RELOAD_SUCCESSFUL] =
        {GAUGE("config_last_reload_successful"),
         .help = "0 if the last reload failed, so that an older configuration is serving."},
    [METRIC_ACCESS_LOG_DROPPED] = {COUNTER("access_log_dropped"), .labels = {"reason"},
                                   .help =
                                       "Lines lost because the log was slow, or gave an error."},
    [METRIC_TRACE_SPANS_EXPORTED] = {COUNTER("trace_spans_exported"),
                                     .help = "Spans that the collector has taken."},
    [METRIC_TRACE_SPANS_DROPPED] =
        {COUNTER("trace_spans_dropped"), .labels = {"reason"},
         .help = "Spans lost because their queue was full, or their export failed."},
    [METRIC_IO_OPS] = {COUNTER("io_ops"), .labels = {"op"}, .variant = &by_io_result,
                       .help = "I/O operations that have completed."},
    [METRIC_IO_OP_DURATION] = {HISTOGRAM("io_op_duration"), .labels = {"op"},
                               .help = "Time from submission to completion, for a sample of I/O "
                                       "operations. It includes waiting for the peer."},
    [METRIC_SCHED_STEALS] = {COUNTER("sched_steals"), .labels = {"worker"},
                             .help = "Strands that this worker took from others."},
    [METRIC_SCHED_BUSY] = {COUNTER("sched_busy_seconds"), .labels = {"worker"},
                           .help = "Time that this worker was not waiting for work."},
    [METRIC_SCHED_PASSES] = {COUNTER("sched_passes"), .labels = {"worker"},
                             .help = "Passes of this worker's loop."},
    [METRIC_SCHED_SWITCHES] = {COUNTER("sched_switches"), .labels = {"worker"},
                               .help = "Times that this worker resumed a fiber."},
    [METRIC_SCHED_STALLS] = {COUNTER("sched_stalls"), .labels = {"worker"},
                             .help = "Times that the monitor found this worker stuck."},
    [METRIC_SCHED_LOST_WAKEUPS] = {COUNTER("sched_lost_wakeups"),
                                   .help = "Times that the monitor found a fiber neither parked "
                                           "nor queued. Anything but zero is a bug."},
    [METRIC_SCHED_FIBERS] = {GAUGE("sched_fibers"), .help = "Fibers that are alive."},
    [METRIC_LOAD_OPS] = {COUNTER("load_ops"), .labels = {"phase", "op"}, .variant = &by_op_result,
                         .help = "Ops of the load generator that have ended."},
    [METRIC_LOAD_RESPONSE] = {HISTOGRAM("load_response"), .labels = {"phase", "op"},
                              .help = "Time from when an op was due to its last byte."},
    [METRIC_LOAD_RESPONSES] = {COUNTER("load_responses"), .labels = {"phase", "op"},
                               .variant = &by_status,
                               .help = "Whole responses that the load generator has read."},
    [METRIC_LOAD_ERRORS] = {COUNTER("load_errors"), .labels = {"phase", "op", "class"},
                            .help = "Failed attempts of the load generator."},
    [METRIC_LOAD_OPS_IN_FLIGHT] = {GAUGE("load_ops_in_flight"), .labels = {"phase", "op"},
                                   .help = "Ops that have been sent and have not ended."},
    [METRIC_LOAD_FIRST_EVENT] = {HISTOGRAM("load_first_event"), .labels = {"phase", "op"},
                                 .help = "Time from the start of an attempt to its first event."},
    [METRIC_LOAD_EVENT_GAP] = {HISTOGRAM("load_event_gap"), .labels = {"phase", "op"},
                               .help = "Time from one event of a stream to the next."},
    [METRIC_LOAD_STANZAS] = {COUNTER("load_stanzas"), .labels = {"phase", "journey", "result"},
                             .help = "Stanzas of a flow that have ended."},
    [METRIC_LOAD_STANZA] = {HISTOGRAM("load_stanza"), .labels = {"phase", "journey"},
                            .help = "Time from when a stanza was due to the end of its last op."},
    [METRIC_LOAD_USERS] = {GAUGE("load_users"), .labels = {"phase"},
                           .help = "Users that this process is running."},
    [METRIC_LOAD_TARGET_RATE] = {GAUGE("load_target_rate"), .labels = {"phase"},
                                 .help = "Ops a second that this process is asked to send."},
    [METRIC_BUILD_INFO] = {GAUGE("build_info"), .labels = {"version", "io"},
                           .help = "Always 1; the labels give the version and the I/O interface."},
};

const struct family_info *family_info(enum metric_family family)
{
    return &families[family];
}

const char *metric_type_name(enum metric_type type)
{
    static const char *const names[] = {"counter", "gauge", "histogram"};
    return names[type];
}
