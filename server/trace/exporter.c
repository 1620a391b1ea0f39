#include "server/trace/exporter.h"

#include "base/hash/fingerprint.h"
#include "base/log.h"
#include "sched/runtime.h"
#include "sched/semaphore.h"
#include "server/trace/otlp.h"
#include "server/upstream/fetch.h"

enum {
    QUEUE_LIMIT = 4 << 20,
    ORDINARY_LIMIT = 3 << 20,
    FULL_BATCH_SIZE = 256 << 10, /* this much is sent without waiting for the delay */
    ANSWER_LIMIT = 64 << 10,
    MOST_TRIES = 5,
};

#define LONGEST_PAUSE_NS (30 * SECOND)
#define FLUSH_TIMEOUT_NS (2 * SECOND)

struct batch {
    struct text spans;
    uint64_t count;
};

struct trace_exporter {
    struct component component;
    struct server_config *source; /* a reference, which keeps `config` alive */
    const struct tracing_config *config;
    struct tls_context *tls;
    struct metric *exported, *dropped_as_full, *dropped_as_failed;
    struct semaphore wakeup, flushed;
    atomic_bool is_stopping;

    pthread_mutex_t lock;
    struct batch queue;
    atomic_size_t queued_size; /* to be read without the lock */
};

/* What came of one try at posting a batch. */
struct delivery {
    struct problem problem;
    bool may_retry;
    uint64_t retry_after_ns;
};

struct trace_exporter *trace_exporter_of(struct component *component)
{
    return CONTAINER_OF(component, struct trace_exporter, component);
}

bool trace_exporter_admits(struct trace_exporter *exporter, enum trace_worth worth,
                           unsigned span_count)
{
    if (exporter->queued_size < (worth == TRACE_NOTABLE ? QUEUE_LIMIT : ORDINARY_LIMIT))
        return true;
    metric_add(exporter->dropped_as_full, span_count);
    log_warning_limited("spans are dropped: they come faster than the collector takes them");
    return false;
}

bool trace_exporter_add(struct trace_exporter *exporter, const struct text *spans,
                        unsigned span_count)
{
    struct batch *queue = &exporter->queue;
    pthread_mutex_lock(&exporter->lock);
    size_t before = queue->spans.size;
    bool fits = !spans->failed && text_make_room(&queue->spans, spans->size);
    if (fits) {
        text_add(&queue->spans, text_slice(spans));
        queue->count += span_count;
        exporter->queued_size = queue->spans.size;
    }
    queue->spans.failed = false;
    pthread_mutex_unlock(&exporter->lock);
    if (!fits)
        metric_add(exporter->dropped_as_full, span_count);
    else if (before < FULL_BATCH_SIZE && before + spans->size >= FULL_BATCH_SIZE)
        semaphore_release(&exporter->wakeup);
    return fits;
}

static struct batch take_queue(struct trace_exporter *exporter)
{
    pthread_mutex_lock(&exporter->lock);
    struct batch batch = exporter->queue;
    exporter->queue = (struct batch){0};
    exporter->queued_size = 0;
    pthread_mutex_unlock(&exporter->lock);
    return batch;
}

/* Of two headers with one name the later counts, which is the environment's. */
static int add_fields(const struct tracing_config *config, struct http_fields *fields,
                      struct arena *arena)
{
    TRY(http_fields_add(fields, arena, SLICE("User-Agent"), SLICE("weft/" WEFT_VERSION)));
    for (size_t i = 0; i < config->headers.count; i++) {
        const struct header_config *header = &config->headers.items[i];
        http_fields_remove_named(fields, slice_of(header->name));
        TRY(http_fields_add(fields, arena, slice_of(header->name), slice_of(header->value)));
    }
    return http_fields_set(fields, arena, HTTP_CONTENT_TYPE, SLICE("application/x-protobuf"));
}

static int post(const struct trace_exporter *exporter, const struct text *body,
                struct delivery *delivery)
{
    const struct tracing_config *config = exporter->config;
    ARENA(arena, 2048);
    FETCH(fetch, {.method = SLICE("POST"), .target = slice_of(config->to.target), .closes = true},
          &arena, fiber_after(config->timeout_ns), .body_limit = ANSWER_LIMIT,
          .request_body = text_slice(body));
    int result = body->failed ? -ENOMEM : add_fields(config, &fetch.request.fields, &arena);
    if (result == 0)
        result = url_fetch(&config->to, exporter->tls, &exporter->source->dns, &fetch);
    unsigned status = fetch.response.status;
    if (status >= 200 && status < 300)
        return 0;

    /* OTLP lets a client repeat only these. */
    *delivery = (struct delivery){.may_retry = status == 0 || status == 429 ||
                                               (status >= 502 && status <= 504)};
    if (result < 0)
        return problem_set(&delivery->problem, result, "%s", fetch.cause ?: error_text(result));
    uint64_t seconds;
    if (slice_to_number(http_fields_find(&fetch.response.fields, SLICE("Retry-After")), &seconds))
        delivery->retry_after_ns = MIN(seconds, LONGEST_PAUSE_NS / SECOND) * SECOND;
    return problem_set(&delivery->problem, -EPROTO, "status %u", status);
}

/* A stop ends the pause, so that the batch has its last try. A filling queue does not. */
static int back_off(struct trace_exporter *exporter, uint64_t pause_ns)
{
    uint64_t until_ns = fiber_after(MIN(pause_ns, LONGEST_PAUSE_NS));
    int result = 0;
    while (result == 0 && !exporter->is_stopping)
        result = semaphore_acquire(&exporter->wakeup, until_ns);
    return result == -ETIME ? 0 : result;
}

static int deliver(struct trace_exporter *exporter, const struct text *body)
{
    for (unsigned tries = 1;; tries++) {
        bool is_last = tries == MOST_TRIES || exporter->is_stopping;
        struct delivery delivery;
        int result = post(exporter, body, &delivery);
        if (result == 0)
            return 0;
        TRY(scope_check());
        log_warning_limited("cannot export spans to %s: %s", exporter->config->to.authority,
                            delivery.problem.text);
        if (is_last || !delivery.may_retry)
            return result;
        TRY(back_off(exporter,
                     MAX(delivery.retry_after_ns, exporter->config->delay_ns << (tries - 1))));
    }
}

static void export_queue(struct trace_exporter *exporter)
{
    struct batch batch = take_queue(exporter);
    TEXT(body);
    if (batch.count > 0)
        otlp_write_request(&body, exporter->config, text_slice(&batch.spans));
    text_release(&batch.spans);
    if (batch.count > 0)
        metric_add(deliver(exporter, &body) == 0 ? exporter->exported : exporter->dropped_as_failed,
                   (int64_t)batch.count);
}

static int export_until_stopped(void *argument)
{
    struct trace_exporter *exporter = argument;
    while (!exporter->is_stopping && scope_check() == 0) {
        if (exporter->queued_size < FULL_BATCH_SIZE)
            IGNORE(semaphore_acquire(&exporter->wakeup, fiber_after(exporter->config->delay_ns)));
        export_queue(exporter);
    }
    export_queue(exporter);
    semaphore_release(&exporter->flushed);
    return 0;
}

static int load(struct component *component)
{
    struct trace_exporter *exporter = trace_exporter_of(component);
    exporter->exported = metric_open(METRIC_TRACE_SPANS_EXPORTED, NULL);
    exporter->dropped_as_full = METRIC_OPEN(METRIC_TRACE_SPANS_DROPPED, "queue_full");
    exporter->dropped_as_failed = METRIC_OPEN(METRIC_TRACE_SPANS_DROPPED, "export_failed");
    int result = supervisor_spawn(component->work, "span export", export_until_stopped, exporter,
                                  runtime_pick_worker(), PLACEMENT_STEALABLE);
    /* Requests matter more than their traces, so it comes up all the same. */
    if (result < 0)
        log_error("cannot start to export spans: %s", error_text(result));
    return 0;
}

/* The routes have gone, so nothing is added any more. */
static void drain(struct component *component)
{
    struct trace_exporter *exporter = trace_exporter_of(component);
    exporter->is_stopping = true;
    semaphore_release(&exporter->wakeup);
    if (semaphore_acquire(&exporter->flushed, fiber_after(FLUSH_TIMEOUT_NS)) < 0)
        log_warning("the last spans are dropped: %s has not taken them in time",
                    exporter->config->to.authority);
}

static void release(struct component *component)
{
    struct trace_exporter *exporter = trace_exporter_of(component);
    metric_close(exporter->exported);
    metric_close(exporter->dropped_as_full);
    metric_close(exporter->dropped_as_failed);
    text_release(&exporter->queue.spans);
    semaphore_destroy(&exporter->wakeup);
    semaphore_destroy(&exporter->flushed);
    pthread_mutex_destroy(&exporter->lock);
    tls_context_free(exporter->tls);
    server_config_free(exporter->source);
}

static uint64_t add_string(uint64_t digest, const char *string)
{
    return fingerprint_add(digest, slice_of(string));
}

/* The environment does not change while weft runs. */
uint64_t trace_exporter_digest(const struct server_config *config)
{
    const struct tracing_config *tracing = &config->tracing;
    uint64_t digest = fingerprint_add_number(config->dns.section.digest, tracing->to.scheme);
    digest = add_string(add_string(digest, tracing->to.authority), tracing->to.target);
    for (size_t i = 0; i < tracing->headers.count; i++)
        digest = add_string(add_string(digest, tracing->headers.items[i].name),
                            tracing->headers.items[i].value);
    return add_string(digest, tracing->service);
}

struct component *trace_exporter_prepare(struct server_config *config,
                                         struct diagnostics *diagnostics)
{
    static const struct component_kind kind = {"tracing", load, drain, .release = release};
    struct trace_exporter *exporter = component_create(&kind, sizeof *exporter, NULL);
    exporter->source = server_config_share(config);
    exporter->config = &config->tracing;
    semaphore_init(&exporter->wakeup, 0);
    semaphore_init(&exporter->flushed, 0);
    pthread_mutex_init(&exporter->lock, NULL);
    struct problem problem;
    if (config->tracing.to.scheme == URL_HTTPS &&
        !(exporter->tls = tls_client_context(&(struct tls_client_options){0}, &problem)))
        diagnostics_error(diagnostics, POSITION_OF(&config->tracing, to), "%s", problem.text);
    return &exporter->component;
}
