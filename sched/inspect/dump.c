#include "sched/inspect/dump.h"

#include "base/thread.h"
#include "sched/inspect/inspect.h"
#include "sched/runtime.h"

/* Beyond so many bytes, strands are only counted. */
enum { LARGEST_DUMP = 1 << 20 };

struct dump {
    struct inspection inspection;
    struct text strands;
    size_t awake, hibernating, left_out;
};

static double seconds(uint64_t duration_ns)
{
    return (double)duration_ns / SECOND;
}

static void add_scope(struct text *text, struct scope *scope, int depth)
{
    struct scope_view view = inspect_view(scope);
    text_format(text, "%*s%s %s", 2 * depth, "", view.is_fiber ? "fiber" : "scope", scope->name);
    if (view.waits_for)
        text_format(text, ": waits for %s, %.3fs so far", view.waits_for, seconds(view.waited_ns));
    if (view.left_ns != NEVER)
        text_format(text, " (deadline in %.3fs)", seconds(view.left_ns));
    text_add(text, slice_of(scope->reason ? " (cancelled)\n" : "\n"));
    for (struct scope *child = NULL; (child = inspect_next_child(scope, child));)
        add_scope(text, child, depth + 1);
}

static void add_strand(struct inspection *inspection, struct strand *strand)
{
    struct dump *dump = CONTAINER_OF(inspection, struct dump, inspection);
    if (strand->hibernating && !inspect_root(strand)) {
        dump->hibernating++;
        return;
    }
    dump->awake++;
    if (dump->strands.size >= LARGEST_DUMP) {
        dump->left_out++;
        return;
    }
    text_format(&dump->strands, "\nstrand %s, on worker %u\n", strand->kind->name, thread_index());
    if (inspect_root(strand))
        add_scope(&dump->strands, inspect_root(strand), 1);
}

static void add_worker(struct text *text, unsigned index, const struct inspect_worker *worker)
{
    text_format(text, "worker %u: %zu strands, ", index, worker->asked);
    if (worker->answered == worker->asked)
        text_format(text, "%u ready, %u on offer\n", worker->ready, worker->offered);
    else
        text_format(text, "did not answer for %zu of them within %gs; it runs: %s\n",
                    worker->asked - worker->answered, seconds(INSPECT_TIMEOUT_NS),
                    worker->running ? worker->running : "its own loop");
}

static void release_dump(struct dump *dump)
{
    inspect_release(&dump->inspection);
    text_release(&dump->strands);
}

int dump_scheduler(struct text *text)
{
    AT_EXIT(release_dump) struct dump dump = {.inspection = {.visit = add_strand}};
    TRY(inspect_run(&dump.inspection));
    for (unsigned i = 0; i < runtime_workers(); i++)
        add_worker(text, i, &dump.inspection.workers[i]);
    text_format(text, "strands: %zu awake, %zu hibernating\n", dump.awake, dump.hibernating);
    text_add(text, text_slice(&dump.strands));
    if (dump.left_out)
        text_format(text, "\nand %zu more strands\n", dump.left_out);
    return text->failed || dump.strands.failed ? -ENOMEM : 0;
}
