/* A thread takes orders, one a line, on the socket $WEFT_FAULTS_FD, and answers each with JSON.
 *
 *   arm SEED NOISE FAULT TURN BURST   noise at one chance in NOISE, and BURST strikes from TURN on
 *   count                             changes nothing
 *   disarm
 *   settle
 */
#include "tests/faults/faults.h"

#include "base/random.h"
#include "sched/internal.h"

#include <signal.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>

static const char *const fault_names[FAULT_COUNT] = {
    [FAULT_CANCEL] = "cancel", [FAULT_DEADLINE] = "deadline", [FAULT_SHUTDOWN] = "shutdown",
    [FAULT_RESET] = "reset",   [FAULT_SHORTAGE] = "shortage", [FAULT_OPENSSL] = "openssl",
    [FAULT_SETUP] = "setup",   [FAULT_HOLD] = "hold",         [FAULT_DISK] = "disk",
};

static const char *const counter_names[COUNTER_COUNT] = {
    [COUNTER_FIBERS] = "fibers",
    [COUNTER_BUFFERS] = "buffers",
    [COUNTER_LEASES] = "leases",
    [COUNTER_MULTISHOTS] = "multishots",
    [COUNTER_SHORT_READS] = "short_reads",
    [COUNTER_SHORT_WRITES] = "short_writes",
    [COUNTER_LATE] = "late",
    [COUNTER_MULTISHOT_RESULTS] = "multishot_results",
    [COUNTER_SPLICES] = "splices",
    [COUNTER_STRIKES] = "strikes",
    [COUNTER_FILL_STRIKES] = "fill_strikes",
};

static struct {
    _Atomic enum { DISARMED, ARMED, SETTLING } state;
    _Atomic uint64_t dice, noise, turn, burst;
    atomic_uint fault;
    _Atomic uint64_t chances[FAULT_COUNT];
} plan;

static atomic_long counters[COUNTER_COUNT];

bool plan_is_armed(void)
{
    return plan.state == ARMED && (worker_self() || is_in_job_for_client());
}

bool plan_is_settling(void)
{
    return plan.state == SETTLING;
}

bool plan_holds(void)
{
    return plan.state == ARMED;
}

/* A reload does part of its work on a thread, and so does whatever uses the disk. */
bool plan_strikes(enum fault fault)
{
    if (fault == FAULT_SETUP || fault == FAULT_DISK ? plan.state != ARMED : !plan_is_armed())
        return false;
    uint64_t turn = atomic_fetch_add_explicit(&plan.chances[fault], 1, memory_order_relaxed);
    bool strikes = fault == plan.fault && turn >= plan.turn && turn - plan.turn < plan.burst;
    counter_add(COUNTER_STRIKES, strikes);
    return strikes;
}

/* What workers write is relaxed, or ThreadSanitizer would take them to be in step. */
void counter_add(enum counter counter, long amount)
{
    atomic_fetch_add_explicit(&counters[counter], amount, memory_order_relaxed);
}

uint64_t plan_roll(uint64_t bound)
{
    struct random random = {atomic_fetch_add_explicit(&plan.dice, 1, memory_order_relaxed)};
    return random_below(&random, bound);
}

bool plan_makes_noise(enum counter counter)
{
    uint64_t noise = plan.noise;
    bool is_noisy = plan_is_armed() && noise && plan_roll(noise) == 0;
    counter_add(counter, is_noisy);
    return is_noisy;
}

void plan_abort(const char *why)
{
    fprintf(stderr, "weft_faulty: %s\n", why);
    abort();
}

static uint64_t next_number(char **words)
{
    return strtoull(strsep(words, " "), NULL, 10);
}

static enum fault fault_called(const char *name)
{
    for (enum fault fault = 0; fault < FAULT_COUNT; fault++)
        if (strcmp(name, fault_names[fault]) == 0)
            return fault;
    plan_abort("no such fault");
}

static void arm(char *words)
{
    plan.dice = next_number(&words) << 32;
    plan.noise = next_number(&words);
    plan.fault = fault_called(strsep(&words, " "));
    plan.turn = next_number(&words);
    plan.burst = next_number(&words);
    for (enum fault fault = 0; fault < FAULT_COUNT; fault++)
        plan.chances[fault] = 0;
    plan.state = ARMED;
}

static void answer(int fd)
{
    char line[1024], *end = stpcpy(line, "{");
    for (enum fault fault = 0; fault < FAULT_COUNT; fault++)
        end += sprintf(end, "\"%s\": %ld,", fault_names[fault], (long)plan.chances[fault]);
    for (enum counter counter = 0; counter < COUNTER_COUNT; counter++)
        end += sprintf(end, "\"%s\": %ld,", counter_names[counter], counters[counter]);
    dprintf(fd, "%.*s}\n", (int)(end - line - 1), line);
}

static void *obey(void *orders)
{
    for (char line[256], *words; (words = fgets(line, sizeof line, orders));) {
        const char *order = strsep(&words, " \n");
        if (strcmp(order, "arm") == 0)
            arm(words);
        else if (strcmp(order, "count") != 0)
            plan.state = strcmp(order, "settle") == 0 ? SETTLING : DISARMED;
        answer(fileno(orders));
    }
    return NULL;
}

/* Signals are for weft, which reads them from a descriptor. */
__attribute__((constructor)) static void start_obeying(void)
{
    char *number = getenv("WEFT_FAULTS_FD");
    FILE *orders = number ? fdopen((int)next_number(&number), "r") : NULL;
    if (!orders)
        plan_abort("WEFT_FAULTS_FD is not a descriptor");
    /* The thread waits in fgets for ever, and exit would wait for that stream's lock. */
    __fsetlocking(orders, FSETLOCKING_BYCALLER);
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (pthread_create(&thread, NULL, obey, orders) != 0)
        plan_abort("no thread for the orders");
    pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}
