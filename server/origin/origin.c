#include "server/origin/origin.h"

#include "base/thread.h"
#include "sched/scope.h"
#include "sched/semaphore.h"
#include "server/origin/json.h"
#include "server/origin/query.h"
#include "server/origin/websocket.h"

#define GREETING SLICE("Hello, World!")
#define FILLER_LINE "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-\n"
#define SPIN_STEP_NS (100 * MICROSECOND)

enum { FILLER_LINE_SIZE = sizeof FILLER_LINE - 1, FILLER_PIECE = 128 << 10 };

/* A body of any size repeats the line, so its byte at any offset is known. */
static char filler[FILLER_PIECE + FILLER_LINE_SIZE];

static void make_filler(void)
{
    for (size_t at = 0; at < sizeof filler; at += FILLER_LINE_SIZE)
        slice_put(filler + at, SLICE(FILLER_LINE));
}

/* How many requests may work at once. */
struct capacity {
    struct semaphore slots;
    struct metric *queue_wait;
};

struct origin {
    struct handler handler;
    struct capacity *capacity; /* NULL for no limit */
};

struct answer {
    struct exchange *exchange;
    struct origin_query query;
    struct slice path;
    struct http_head head;
    struct slice content; /* repeated up to `size`; no data for filler */
    uint64_t size, written;
};

/* Counts CPU time, not time that passes, and does so within turns: a fiber may change threads. */
static int spin(struct exchange *exchange, uint64_t left_ns)
{
    while (left_ns > 0) {
        uint64_t began_ns = clock_read(CLOCK_THREAD_CPUTIME_ID), spent_ns;
        do
            spent_ns = clock_read(CLOCK_THREAD_CPUTIME_ID) - began_ns;
        while (spent_ns < MIN(left_ns, SPIN_STEP_NS));
        left_ns -= MIN(left_ns, spent_ns);
        TRY(exchange_safepoint(exchange));
    }
    return 0;
}

static int work(struct answer *answer)
{
    const struct origin_query *query = &answer->query;
    if (query->delay_ns > 0)
        TRY(fiber_sleep_until(fiber_after(query->delay_ns)));
    TRY(spin(answer->exchange, query->spin_ns));
    if (query->fault == FAULT_HANG)
        return fiber_sleep_until(NEVER);
    return query->fault == FAULT_RESET
               ? exchange_fail(answer->exchange, FAILURE_INJECTED_RESET, NULL)
               : 0;
}

static int write_head(struct answer *answer, struct slice content_type)
{
    struct http_head *head = &answer->head;
    struct arena *arena = answer->exchange->arena;
    head->status = (unsigned)answer->query.status;
    TRY(http_fields_set(&head->fields, arena, HTTP_SERVER, SLICE("weft")));
    if (http_status_allows_body(head->status))
        TRY(http_fields_set(&head->fields, arena, HTTP_CONTENT_TYPE, content_type));
    else
        head->has_length = head->has_body = false;
    return exchange_write_head(answer->exchange, head);
}

static struct slice next_piece(const struct answer *answer, uint64_t end)
{
    struct slice piece =
        answer->content.data
            ? slice_after(answer->content, answer->written % answer->content.size)
            : (struct slice){filler + answer->written % FILLER_LINE_SIZE, FILLER_PIECE};
    return slice_first(piece, end - answer->written);
}

static int write_whole(struct answer *answer)
{
    struct exchange *exchange = answer->exchange;
    while (answer->written < answer->size && !exchange->channel->write_ended) {
        struct slice piece = next_piece(answer, answer->size);
        answer->written += piece.size;
        if (answer->written == answer->size)
            return exchange_write_last(exchange, piece);
        TRY(exchange_write_body(exchange, piece));
    }
    return exchange_write_end(exchange, NULL);
}

static int write_up_to(struct answer *answer, uint64_t end)
{
    while (answer->written < end && !answer->exchange->channel->write_ended) {
        struct slice piece = next_piece(answer, end);
        TRY(exchange_write_body(answer->exchange, piece));
        answer->written += piece.size;
    }
    return 0;
}

static int write_drip(struct answer *answer, uint64_t size)
{
    uint64_t chunks = answer->query.chunks, next_ns = fiber_now();
    for (uint64_t i = 1; i <= chunks && !answer->exchange->channel->write_ended; i++) {
        TRY(write_up_to(answer, (uint64_t)((unsigned __int128)size * i / chunks)));
        next_ns = clock_after(next_ns, answer->query.interval_ns);
        if (i == chunks)
            break;
        /* Ending the turn sends the chunk on its own. */
        TRY(exchange_flush(answer->exchange));
        TRY(next_ns > fiber_now() ? fiber_sleep_until(next_ns) : fiber_yield());
    }
    return 0;
}

static int finish(struct answer *answer)
{
    if (answer->query.fault == FAULT_TRUNCATE)
        return exchange_fail(answer->exchange, FAILURE_INJECTED_CUT, NULL);
    return exchange_write_end(answer->exchange, NULL);
}

static int send_content(struct answer *answer, struct slice content_type, struct slice content)
{
    const struct origin_query *query = &answer->query;
    if (!content.data)
        return -ENOMEM;
    if (query->size != SIZE_NOT_ASKED) {
        static pthread_once_t once = PTHREAD_ONCE_INIT;
        pthread_once(&once, make_filler);
        answer->size = query->size;
        content_type = SLICE("text/plain");
    } else {
        answer->content = content;
        if (__builtin_mul_overflow(content.size, MAX(query->chunks, 1), &answer->size))
            answer->size = UINT64_MAX;
    }

    if (query->chunks > 0 || (query->fault == FAULT_TRUNCATE && answer->size == 0))
        answer->head.has_body = true;
    else
        http_head_set_length(&answer->head, answer->size);
    TRY(write_head(answer, content_type));
    if (query->chunks == 0 && query->fault != FAULT_TRUNCATE)
        return write_whole(answer);
    uint64_t size = query->fault == FAULT_TRUNCATE ? answer->size / 2 : answer->size;
    TRY(query->chunks > 0 ? write_drip(answer, size) : write_up_to(answer, size));
    return finish(answer);
}

static int echo(struct answer *answer)
{
    struct exchange *exchange = answer->exchange;
    const struct http_head *request = &exchange->request;
    struct slice content_type = http_fields_get(&request->fields, HTTP_CONTENT_TYPE);
    bool cut = answer->query.fault == FAULT_TRUNCATE;
    answer->head.length = request->length;
    answer->head.has_length = request->has_length && !cut;
    answer->head.has_body = request->has_body || cut;
    TRY(exchange_invite_body(exchange));
    TRY(write_head(answer, content_type.data ? content_type : SLICE("application/octet-stream")));

    struct slice piece;
    ssize_t size;
    while ((size = exchange_read_body(exchange, &piece)) > 0) {
        TRY(exchange_write_body(exchange, piece));
        TRY(exchange_flush(exchange));
    }
    TRY(size);
    return cut ? finish(answer) : exchange_write_end(exchange, &exchange->channel->trailers);
}

static int work_and_send(struct answer *answer, bool echoes)
{
    struct exchange *exchange = answer->exchange;
    TRY(work(answer));
    if (echoes)
        return echo(answer);
    if (slice_equals(answer->path, SLICE("/ws")))
        return origin_websocket(exchange);
    if (slice_equals(answer->path, SLICE("/json")))
        return send_content(answer, SLICE("application/json"),
                            origin_json_message(exchange->arena));
    if (slice_equals(answer->path, SLICE("/headers")))
        return send_content(answer, SLICE("application/json"),
                            origin_json_request(&exchange->request, exchange->arena));
    return send_content(answer, SLICE("text/plain"), GREETING);
}

static int parse_query(struct answer *answer)
{
    struct exchange *exchange = answer->exchange;
    struct slice query = exchange->request.target;
    struct problem problem;
    answer->path = slice_split(&query, '?');
    if (origin_query_parse(&answer->query, query, thread_random(), &problem) == 0)
        return 0;
    return exchange_fail(exchange, FAILURE_BAD_REQUEST,
                         arena_string(exchange->arena, slice_of(problem.text)));
}

static int serve(const struct handler *handler, struct exchange *exchange)
{
    struct answer answer = {.exchange = exchange};
    TRY(parse_query(&answer));
    bool echoes = slice_equals(answer.path, SLICE("/echo"));
    if (!echoes)
        TRY(exchange_discard_body(exchange));

    struct capacity *capacity = ((const struct origin *)handler)->capacity;
    if (!capacity)
        return work_and_send(&answer, echoes);
    uint64_t queued_ns = fiber_now();
    TRY(semaphore_acquire(&capacity->slots, NEVER));
    exchange->outcome.timing.queue_ns = clock_between(queued_ns, fiber_now());
    metric_observe(capacity->queue_wait, exchange->outcome.timing.queue_ns);
    int result = work_and_send(&answer, echoes);
    semaphore_release(&capacity->slots);
    return result;
}

static void start_capacity(void *state, const struct route_config *config)
{
    struct capacity *capacity = state;
    semaphore_init(&capacity->slots, config->origin.capacity);
    capacity->queue_wait = METRIC_OPEN(METRIC_STAGE_DURATION, "queue", "");
}

static void stop_capacity(void *state)
{
    struct capacity *capacity = state;
    semaphore_destroy(&capacity->slots);
    metric_close(capacity->queue_wait);
}

const struct handler *origin_handler(struct route_builder *builder)
{
    static const struct route_state_type type = {sizeof(struct capacity), start_capacity,
                                                 stop_capacity};
    struct capacity *capacity =
        builder->config->origin.capacity > 0 ? route_builder_state(builder, &type) : NULL;
    return &ROUTE_NEW(builder, struct origin, {serve}, capacity)->handler;
}
