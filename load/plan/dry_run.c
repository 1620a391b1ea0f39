#include "load/plan/dry_run.h"

#include "base/clock.h"
#include "base/memory.h"
#include "load/model/driver.h"
#include "load/template/choices.h"
#include "load/template/predicate.h"
#include "load/template/rows.h"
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
    user->is_in_dry_run = true;
    for (const struct symbol_use *made = op->provides; made; made = made->next) {
        size_t index = made->index;
        struct user_memory *memory = must(user_state_memory(user));
        if (!memory->captures[index].is_present)
            text_format(&memory->captures[index].text, "{{%s}}", symbols->captures.items[index]);
        memory->captures[index].is_present = true;
    }
}

/* How far the printing has come. */
struct preview {
    const struct workload *workload;
    uint64_t left;    /* requests to print */
    uint64_t skipped; /* ops in a row */
    bool is_out_of_rows;
    struct user_state of_setup;
};

static bool goes_on(const struct preview *preview)
{
    return preview->left > 0 && preview->skipped < MOST_SKIPPED_IN_A_ROW &&
           !preview->is_out_of_rows;
}

static bool is_admitted(const struct op *op, struct user_state *user)
{
    return op_should_run(op, user) && op_has_luck(op, user);
}

/* Returns false if the op would be skipped. */
static bool print_op(struct preview *preview, const struct op *op, struct user_state *user)
{
    ARENA(arena, 1024);
    const void *request = op->request;
    const char *detail = "out of memory";
    if (!is_admitted(op, user))
        return false;
    int error = rows_take(op->tables, user);
    preview->is_out_of_rows = error == -ERANGE;
    if (error == 0 && op->script)
        error = op->driver->render(op, user, &arena, &request, &detail);
    if (error == -ENODATA || preview->is_out_of_rows)
        return false;
    if (user->is_in_once)
        (void)printf("# %s, once for user %" PRIu64 ": %s\n", user->phase->name, user->number,
                     op->name);
    else
        (void)printf("# %s, cycle %" PRIu64 ": %s\n", user->phase->name, user->cycle, op->name);
    if (error < 0 && op->needs && strstr(detail, TEMPLATE_HAS_NO_VALUE))
        (void)printf("# It cannot be shown: a dry run has no captures to calculate with.\n\n");
    else if (error < 0)
        (void)printf("# It would fail: %s\n\n", detail);
    else
        op->driver->print(op, request, user->workload);
    pretend_answer(user, op);
    return true;
}

/* `ops` are those of the cycles, and `flow` is NULL in a mix. */
static void print_steps(struct preview *preview, const struct step *flow, const unsigned *ops,
                        struct cycle_range cycles, struct user_state *user)
{
    const struct op *all = preview->workload->ops.items;
    user->cycle = cycles.first;
    for (unsigned i = 0; user->cycle < cycles.end && goes_on(preview); i++) {
        const struct step *step = flow ? &flow->children[i] : NULL;
        bool is_group = step && step->kind == STEP_PARALLEL;
        bool runs = !is_group || is_admitted(&all[step->op], user);
        uint64_t end = MIN(user->cycle + (is_group ? step->child_count : 1), cycles.end);
        for (; user->cycle < end && goes_on(preview); user->cycle++) {
            bool is_printed =
                runs && print_op(preview, &all[ops[user->cycle - cycles.first]], user);
            preview->skipped = is_printed ? 0 : preview->skipped + 1;
            preview->left -= is_printed;
        }
    }
    rows_end_stanza(user);
}

static void print_once(struct preview *preview, struct user_state *user)
{
    const struct once_plan *once = &user->phase->once;
    uint64_t first = user->number * once->sequence.count;
    user->stanza = user->number;
    user->is_in_once = true;
    print_steps(preview, once->flow, once->sequence.items,
                (struct cycle_range){first, first + once->sequence.count}, user);
    user->is_in_once = false;
}

static void print_unit(struct preview *preview, uint64_t unit, struct user_state *user)
{
    const struct phase *phase = user->phase;
    struct cycle_range cycles = phase_cycles_of(phase, unit);
    user->stanza = phase->flow ? unit : unit / phase->sequence.count;
    if (!phase->keeps_users)
        user->number = user->stanza;
    print_steps(preview, phase_stanza(phase, unit).flow,
                phase->sequence.items + cycles.first % phase->sequence.count, cycles, user);
}

static uint64_t expected_cycles(const struct phase *phase)
{
    if (!phase_is_paced(phase) || phase->duration_ns == NEVER)
        return phase->cycles;
    double cycles =
        ceil((phase->rate + phase->final_rate) / 2 * (double)phase->duration_ns / SECOND);
    return cycles < 0x1p63 ? (uint64_t)cycles : UNLIMITED;
}

/* Users that last take the stanzas in turn. */
static void print_phase(struct preview *preview, struct phase phase)
{
    const struct workload *workload = preview->workload;
    size_t user_count = phase.keeps_users ? phase.concurrency : 1;
    struct user_state *users = must(calloc(user_count, sizeof *users));
    phase.cycles = expected_cycles(&phase);
    uint64_t limit = phase_unit_count(&phase), slot = 0;
    for (uint64_t unit = workload->shard; unit < limit && goes_on(preview);
         unit += workload->shard_count, slot++) {
        struct user_state *user = &users[slot % user_count];
        if (slot < user_count || !phase.keeps_users) {
            user_state_release(user);
            *user = (struct user_state){workload, &phase, .number = unit,
                                        .shared = preview->of_setup.memory};
            print_once(preview, user);
        }
        print_unit(preview, unit, user);
    }
    for (size_t i = 0; i < MIN(user_count, slot); i++)
        user_state_release(&users[i]);
    free(users);
    preview->skipped = 0;
    preview->is_out_of_rows = false;
}

static void print_list(struct preview *preview, const struct phase *list)
{
    preview->of_setup.phase = list;
    if (list)
        print_unit(preview, 0, &preview->of_setup);
}

void dry_run(const struct workload *workload, uint64_t count)
{
    struct preview preview = {workload, count, .of_setup.workload = workload};
    print_list(&preview, workload->setup);
    for (size_t i = 0; i < workload->phases.count; i++)
        print_phase(&preview, workload->phases.items[i]);
    print_list(&preview, workload->teardown);
    user_state_release(&preview.of_setup);
}
