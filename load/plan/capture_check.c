#include "load/plan/capture_check.h"

#include "base/memory.h"
#include "load/template/symbol_table.h"

/* A mark is the number of the pass that made it, so that no phase has to clear those of all ops. */
struct capture_check {
    const struct workload *workload;
    size_t pass;
    size_t *op_marks;      /* it has been looked at */
    size_t *capture_marks; /* it is made, or has been complained of */
};

struct capture_check *capture_check_create(const struct workload *workload, struct arena *arena)
{
    struct capture_check *check = must(arena_array(arena, 1, sizeof *check));
    check->workload = workload;
    check->op_marks = must(arena_array(arena, workload->ops.count, sizeof(size_t)));
    check->capture_marks =
        must(arena_array(arena, workload->symbols->captures.count, sizeof(size_t)));
    return check;
}

/* Returns whether the mark is new. */
static bool set_mark(size_t *mark, size_t pass)
{
    bool is_new = *mark != pass;
    *mark = pass;
    return is_new;
}

void capture_check_run(struct capture_check *check, const struct phase *phase,
                       struct position position, struct diagnostics *diagnostics)
{
    const struct workload *workload = check->workload;
    size_t making = ++check->pass, needing = ++check->pass;
    for (size_t i = 0; i < phase->sequence.count; i++) {
        const struct op *op = &workload->ops.items[phase->sequence.items[i]];
        if (!set_mark(&check->op_marks[phase->sequence.items[i]], making))
            continue;
        for (const struct symbol_use *made = op->provides; made; made = made->next)
            check->capture_marks[made->index] = making;
    }
    for (size_t i = 0; i < phase->sequence.count; i++) {
        const struct op *op = &workload->ops.items[phase->sequence.items[i]];
        if (!set_mark(&check->op_marks[phase->sequence.items[i]], needing))
            continue;
        for (const struct symbol_use *need = op->needs; need; need = need->next)
            if (set_mark(&check->capture_marks[need->index], making))
                diagnostics_error(
                    diagnostics, position,
                    "op %s needs the capture \"%s\", which no other op of phase %s can make first",
                    op->name, workload->symbols->captures.items[need->index], phase->name);
    }
}
