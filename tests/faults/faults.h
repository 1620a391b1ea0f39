/* The fault injector. `weft_faulty` is weft's own objects with this folder linked in between them,
 * by the linker's --wrap, so the product holds nothing of it.
 *
 * A plan has noise, which a correct program does not notice, and at most one fault, which strikes
 * at a given turn among its chances. tests/blackbox/support/faults.py sends the plans. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Takes the calls of `name` that come from other files. The build finds these by this macro. */
#define WRAP(type, name, ...)                      \
    __typeof__(name) __real_##name, __wrap_##name; \
    type __wrap_##name(__VA_ARGS__)

#define REAL(name) __real_##name

enum fault {
    FAULT_CANCEL,   /* of a request, at one of its waits */
    FAULT_DEADLINE, /* the same, or of a health check */
    FAULT_SHUTDOWN, /* cancels a client's connection, at any of its waits */
    FAULT_RESET,    /* of a socket, at one of its ops */
    FAULT_SHORTAGE, /* of buffers, arenas, stacks, descriptors, or weft's or nghttp2's memory */
    FAULT_OPENSSL,  /* one of its allocations fails */
    FAULT_SETUP,    /* a reload or a change of addresses gets no descriptor, thread or memory */
    FAULT_HOLD,     /* keeps a client's fiber from going on after a wait, until `disarm` */
    FAULT_DISK,     /* a read or a write of a file fails */
    FAULT_COUNT,
};

/* Whether a plan is in force, and the caller is a worker or does a job for a client. */
bool plan_is_armed(void);

/* Between plans, idle connections to upstreams are closed, so that nothing should be left. */
bool plan_is_settling(void);

/* Whether a FAULT_HOLD that has struck still lasts. */
bool plan_holds(void);

/* Counts a chance for the fault, and returns whether it strikes. */
bool plan_strikes(enum fault fault);

enum counter {
    /* What is held now. */
    COUNTER_FIBERS,
    COUNTER_BUFFERS,
    COUNTER_LEASES,
    COUNTER_MULTISHOTS,
    /* What has happened so far. */
    COUNTER_SHORT_READS,
    COUNTER_SHORT_WRITES,
    COUNTER_LATE,
    COUNTER_MULTISHOT_RESULTS,
    COUNTER_SPLICES,
    COUNTER_STRIKES,
    COUNTER_FILL_STRIKES, /* those of them that interrupted a fill of the cache */
    COUNTER_COUNT,
};

void counter_add(enum counter counter, long amount);

/* Whether there is noise here. If so, it is added to `counter`. */
bool plan_makes_noise(enum counter counter);

/* From the plan's seed: from 0 up to, and without, `bound`. */
uint64_t plan_roll(uint64_t bound);

/* The caller's nearest scope of that name, or NULL. */
struct scope *scope_called(const char *name);

bool is_in_strand(const char *kind);

/* Whether the caller is a thread of a pool, at work for a client's connection. */
bool is_in_job_for_client(void);

/* For a rule that weft has broken. */
_Noreturn void plan_abort(const char *why);
