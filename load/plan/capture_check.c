#include "load/plan/capture_check.h"

#include "base/memory.h"
#include "load/template/symbol_table.h"

/* A mark is the number of the pass that made it, so that no phase has to clear those of all ops. */
struct capture_check {
    const struct workload *workload;
    size_t pass;
    size_t *op_marks;      /* it has been looked at */
    size_t *capture_marks; /* it is made, or has been complained of */
    size_t *socket_marks;  /* the same, for opening it */
};

struct capture_check *capture_check_create(const struct workload *workload, struct arena *arena)
{
    struct capture_check *check = must(arena_array(arena, 1, sizeof *check));
    check->workload = workload;
    check->op_marks = must(arena_array(arena, workload->ops.count, sizeof(size_t)));
    check->capture_marks =
        must(arena_array(arena, workload->symbols->captures.count, sizeof(size_t)));
    check->socket_marks = must(arena_array(arena, workload->ops.count + 1, sizeof(size_t)));
    return check;
}

/* Returns whether the mark is new. */
static bool set_mark(size_t *mark, size_t pass)
{
    bool is_new = *mark != pass;
    *mark = pass;
    return is_new;
}

struct op_indexes {
    const unsigned *items;
    size_t count;
};

#define INDEXES(array) ((struct op_indexes){(array).items, (array).count})

static void mark_made(struct capture_check *check, struct op_indexes ops, size_t making)
{
    size_t pass = ++check->pass;
    for (size_t i = 0; i < ops.count; i++) {
        if (!set_mark(&check->op_marks[ops.items[i]], pass))
            continue;
        const struct op *op = &check->workload->ops.items[ops.items[i]];
        for (const struct symbol_use *made = op->provides; made; made = made->next)
            check->capture_marks[made->index] = making;
    }
}

/* `what` and `name` say where the ops are. */
static void check_ops(struct capture_check *check, struct op_indexes ops, size_t making,
                      const char *what, const char *name, struct position position,
                      struct diagnostics *diagnostics)
{
    const struct workload *workload = check->workload;
    mark_made(check, ops, making);
    size_t pass = ++check->pass;
    for (size_t i = 0; i < ops.count; i++) {
        if (!set_mark(&check->op_marks[ops.items[i]], pass))
            continue;
        const struct op *op = &workload->ops.items[ops.items[i]];
        for (const struct symbol_use *need = op->needs; need; need = need->next)
            if (set_mark(&check->capture_marks[need->index], making))
                diagnostics_error(
                    diagnostics, position,
                    "op %s needs the capture \"%s\", which no other op of %s%s can make first",
                    op->name, workload->symbols->captures.items[need->index], what, name);
    }
}

/* Unlike a capture, a socket does not pass from `setup` to the users. */
static void check_sockets(struct capture_check *check, struct op_indexes ops, size_t opening,
                          const struct phase *phase, struct position position,
                          struct diagnostics *diagnostics)
{
    const struct op *all = check->workload->ops.items;
    for (size_t i = 0; i < ops.count; i++)
        if (all[ops.items[i]].opens_socket)
            check->socket_marks[all[ops.items[i]].socket] = opening;
    for (size_t i = 0; i < ops.count; i++) {
        const struct op *op = &all[ops.items[i]];
        if (op->socket && set_mark(&check->socket_marks[op->socket], opening))
            diagnostics_error(diagnostics, position,
                              "op %s needs a WebSocket, which no op of %s%s can connect first",
                              op->name, phase->role == PHASE_OF_LOAD ? "phase " : "", phase->name);
    }
}

static void check_sockets_of_group(struct capture_check *check, const struct op *group,
                                   struct position position, struct diagnostics *diagnostics)
{
    size_t pass = ++check->pass;
    for (size_t i = 0; i < group->parallel.count; i++) {
        const struct op *op = &check->workload->ops.items[group->parallel.items[i]];
        if (op->socket && !set_mark(&check->socket_marks[op->socket], pass))
            diagnostics_error(diagnostics, position,
                              "op %s uses the same WebSocket as an op that runs beside it",
                              op->name);
    }
}

void capture_check_run(struct capture_check *check, const struct phase *phase,
                       struct position position, struct diagnostics *diagnostics)
{
    size_t making = ++check->pass;
    if (check->workload->setup)
        mark_made(check, INDEXES(check->workload->setup->sequence), making);
    check_ops(check, INDEXES(phase->once.sequence), making, "`once` in phase ", phase->name,
              position, diagnostics);
    check_ops(check, INDEXES(phase->sequence), making, phase->role == PHASE_OF_LOAD ? "phase " : "",
              phase->name, position, diagnostics);
    check_sockets(check, INDEXES(phase->once.sequence), making, phase, position, diagnostics);
    check_sockets(check, INDEXES(phase->sequence), making, phase, position, diagnostics);
}

void capture_check_group(struct capture_check *check, const struct op *group,
                         struct position position, struct diagnostics *diagnostics)
{
    const struct workload *workload = check->workload;
    check_sockets_of_group(check, group, position, diagnostics);
    size_t making = ++check->pass;
    mark_made(check, INDEXES(group->parallel), making);
    for (size_t i = 0; i < group->parallel.count; i++) {
        const struct op *op = &workload->ops.items[group->parallel.items[i]];
        for (const struct symbol_use *need = op->needs; need; need = need->next) {
            if (check->capture_marks[need->index] != making)
                continue;
            diagnostics_error(diagnostics, position,
                              "op %s needs the capture \"%s\" from an op that runs beside it",
                              op->name, workload->symbols->captures.items[need->index]);
            return;
        }
    }
}
