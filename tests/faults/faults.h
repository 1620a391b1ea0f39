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
    FAULT_SETUP,    /* a reload or a change of addresses gets no descriptor, thread or headroom */
    FAULT_HOLD,     /* keeps a client's fiber from going on after a wait, until `disarm` */
    FAULT_COUNT,
};

/* Whether a plan is in force, and the caller is a worker. */
bool plan_is_armed(void);

/* Between plans, idle connections to upstreams are closed, so that nothing should be left. */
bool plan_is_settling(void);

/* Whether a FAULT_HOLD that has struck still lasts. */
bool plan_holds(void);

/* Counts a chance for the fault, and returns whether it strikes. */
bool plan_strikes(enum fault fault);

enum tally {
    /* What is held now. */
    TALLY_FIBERS,
    TALLY_BUFFERS,
    TALLY_LEASES,
    TALLY_TAPS,
    /* What has happened so far. */
    TALLY_SHORT_READS,
    TALLY_SHORT_WRITES,
    TALLY_LATE,
    TALLY_TAP_RESULTS,
    TALLY_SPLICES,
    TALLY_STRIKES,
    TALLY_COUNT,
};

void tally_add(enum tally tally, long amount);

/* Whether there is noise here. If so, it is added to `tally`. */
bool plan_makes_noise(enum tally tally);

/* From the plan's seed: from 0 up to, and without, `bound`. */
uint64_t plan_roll(uint64_t bound);

/* The caller's nearest scope of that name, or NULL. */
struct scope *scope_called(const char *name);

bool is_in_strand(const char *kind);

/* For a rule that weft has broken. */
_Noreturn void plan_abort(const char *why);
