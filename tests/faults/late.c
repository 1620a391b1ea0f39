/* Late completions, which later ones overtake. The results of one multishot stay in order. */
#include "tests/faults/io.h"

#include "sched/backend/multishot.h"
#include "sched/backend/uring.h"
#include "sched/internal.h"

enum { HELD_LIMIT = 1024 };

struct completion {
    enum { OP_RESULT, MULTISHOT_RESULT, MULTISHOT_END } kind;
    void *of; /* the op or the multishot */
    int result;
    struct buffer *bytes;
    uint64_t due_ns;
};

static _Thread_local struct completion held[HELD_LIMIT];
static _Thread_local size_t held_count;

static void pass_on(struct completion completion);

/* Now and then for so long that weft starts to watch for a hang-up. */
static uint64_t delay_ns(void)
{
    return plan_roll(64) == 0 ? 12 * MILLISECOND : plan_roll(500 * MICROSECOND);
}

static void hold(struct completion completion, uint64_t due_ns)
{
    if (held_count == HELD_LIMIT)
        plan_abort("too many completions are late");
    completion.due_ns = due_ns;
    held[held_count++] = completion;
}

static void hold_or_pass_on(struct completion completion)
{
    if (completion.result == -EBADF || completion.result == -ENOTSOCK)
        plan_abort("an op has outlived its descriptor");
    uint64_t due_ns = plan_makes_noise(COUNTER_LATE) ? clock_now() + delay_ns() : 0;
    for (size_t i = 0; i < held_count; i++)
        if (held[i].of == completion.of)
            due_ns = MAX(due_ns, held[i].due_ns);
    if (due_ns)
        hold(completion, due_ns);
    else
        pass_on(completion);
}

static void pass_on_due(uint64_t now_ns)
{
    size_t kept = 0;
    for (size_t i = 0; i < held_count; i++) {
        if (held[i].due_ns <= now_ns)
            pass_on(held[i]);
        else
            held[kept++] = held[i];
    }
    held_count = kept;
}

/* Where a send has had the error of a peer's reset, a recv gets 0. After one of ours it would not.
 */
static int as_after_peers_reset(int result)
{
    return result == -ENOTCONN ? 0 : result;
}

/* What a multishot hands to its op has had its chance to be late. And weft relies on this much
 * order: the send that took a socket's error is reaped no later than the recv that then found none.
 * Both run on the worker's own thread, and their results queue in that order. */
static bool may_be_late(const struct io_op *op, int result)
{
    return op->kind == IO_RECV ? !op->call.multishot : result != -ECONNRESET;
}

WRAP(void, ring_complete, struct worker *worker, struct io_op *op, int result)
{
    if (op->kind == IO_RECV)
        result = as_after_peers_reset(result);
    if (may_be_late(op, result))
        hold_or_pass_on((struct completion){.kind = OP_RESULT, .of = op, .result = result});
    else
        REAL(ring_complete)(worker, op, result);
}

static void deliver(struct multishot *multishot, int result, struct buffer *bytes)
{
    hold_or_pass_on((struct completion){
        .kind = MULTISHOT_RESULT, .of = multishot, .result = result, .bytes = bytes});
}

/* A multishot's read is made short by giving it as two. */
WRAP(void, multishot_deliver, struct multishot *multishot, int result, struct buffer *bytes)
{
    counter_add(COUNTER_MULTISHOT_RESULTS, 1);
    struct slice all = buffer_slice(bytes);
    struct slice rest = slice_after(all, shorten(all.size, COUNTER_SHORT_READS));
    struct buffer *second = NULL;
    if (rest.size > 0 && buffer_append(&second, rest) == 0) {
        bytes->end -= (uint32_t)rest.size;
        deliver(multishot, result - (int)rest.size, bytes);
        deliver(multishot, (int)rest.size, second);
    } else {
        deliver(multishot, as_after_peers_reset(result), bytes);
    }
}

WRAP(void, uring_open_multishot, struct uring *ring, struct multishot *multishot, int fd)
{
    counter_add(COUNTER_MULTISHOTS, 1);
    REAL(uring_open_multishot)(ring, multishot, fd);
}

WRAP(void, multishot_end, struct multishot *multishot)
{
    counter_add(COUNTER_MULTISHOTS, -1);
    hold_or_pass_on((struct completion){.kind = MULTISHOT_END, .of = multishot});
}

static void pass_on(struct completion completion)
{
    if (completion.kind == OP_RESULT)
        REAL(ring_complete)(worker_self(), completion.of, completion.result);
    else if (completion.kind == MULTISHOT_RESULT)
        REAL(multishot_deliver)(completion.of, completion.result, completion.bytes);
    else
        REAL(multishot_end)(completion.of);
}

WRAP(void, ring_enter, struct ring *ring, enum ring_entry entry, uint64_t alarm_ns)
{
    for (size_t i = 0; i < held_count; i++)
        alarm_ns = MIN(alarm_ns, held[i].due_ns);
    REAL(ring_enter)(ring, entry, alarm_ns);
}

WRAP(void, ring_reap, struct ring *ring, struct worker *worker)
{
    REAL(ring_reap)(ring, worker);
    pass_on_due(clock_now());
}

WRAP(void, ring_close, struct ring *ring)
{
    pass_on_due(NEVER);
    REAL(ring_close)(ring);
}
