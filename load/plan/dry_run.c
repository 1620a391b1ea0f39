#include "load/plan/dry_run.h"

#include "base/clock.h"
#include "base/memory.h"
#include "load/model/driver.h"
#include "load/template/predicate.h"
#include "load/template/symbol_table.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* A phase whose ops are all skipped has no other end. */
enum { MOST_SKIPPED_IN_A_ROW = 1000000 };

/* As if the op had been answered with all that it looks for. */
static void pretend_answer(struct user_state *user, const struct op *op)
{
    const struct symbol_table *symbols = user->workload->symbols;
    user->status = 200;
    for (const struct symbol_use *made = op->provides; made; made = made->next) {
        size_t index = made->index;
        struct user_memory *memory = must(user_state_memory(user));
        if (!memory->captures[index].is_present)
            text_format(&memory->captures[index].text, "{{%s}}", symbols->captures.items[index]);
        memory->captures[index].is_present = true;
    }
}

/* Returns false if the op would be skipped. */
static bool print_op(struct user_state *user)
{
    const struct op *op = &user->workload->ops.items[phase_op_of(user->phase, user->cycle)];
    ARENA(arena, 1024);
    const void *request = op->request;
    const char *detail = "out of memory";
    if (!op_should_run(op, user))
        return false;
    int error = op->script ? op->driver->render(op, user, &arena, &request, &detail) : 0;
    if (error == -ENODATA)
        return false;
    (void)printf("# %s, cycle %" PRIu64 ": %s\n", user->phase->name, user->cycle, op->name);
    if (error < 0)
        (void)printf("# It would fail: %s\n\n", detail);
    else
        op->driver->print(op, request, user->workload);
    pretend_answer(user, op);
    return true;
}

static uint64_t expected_cycles(const struct phase *phase)
{
    if (!phase_is_paced(phase) || phase->duration_ns == NEVER)
        return phase->cycles;
    double cycles =
        ceil((phase->rate + phase->final_rate) / 2 * (double)phase->duration_ns / SECOND);
    return cycles < 0x1p63 ? (uint64_t)cycles : UNLIMITED;
}

/* Returns how many of `count` are left. */
static uint64_t print_phase(const struct workload *workload, const struct phase *phase,
                            uint64_t count)
{
    uint64_t size = phase->flow ? phase->sequence.count : 1, limit = expected_cycles(phase);
    uint64_t skipped = 0;
    for (uint64_t first = workload->shard * size;
         first < limit && count > 0 && skipped < MOST_SKIPPED_IN_A_ROW;
         first += workload->shard_count * size) {
        AT_EXIT(user_state_release)
        struct user_state user = {workload, phase, first / phase->sequence.count, .cycle = first};
        for (; user.cycle < MIN(first + size, limit) && count > 0; user.cycle++) {
            skipped = print_op(&user) ? 0 : skipped + 1;
            count -= skipped == 0;
        }
    }
    return count;
}

void dry_run(const struct workload *workload, uint64_t count)
{
    for (size_t i = 0; i < workload->phases.count; i++)
        count = print_phase(workload, &workload->phases.items[i], count);
}
