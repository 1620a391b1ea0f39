#include "load/plan/dry_run.h"

#include "base/clock.h"
#include "base/memory.h"
#include "load/http/script.h"
#include "load/http/script_internal.h"
#include "load/template/symbol_table.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* A phase whose ops are all skipped has no other end. */
enum { MOST_SKIPPED_IN_A_ROW = 1000000 };

static void print(struct slice text)
{
    (void)printf("%.*s", SLICE_FORMAT(text));
}

/* With the braces of placeholders as they were before they were percent-encoded. */
static void print_target(struct slice rest)
{
    while (rest.size > 0) {
        bool opens = slice_starts_with(rest, SLICE("%7B%7B")),
             closes = slice_starts_with(rest, SLICE("%7D%7D"));
        print(opens ? SLICE("{{") : closes ? SLICE("}}") : slice_first(rest, 1));
        rest = slice_after(rest, opens || closes ? strlen("%7B%7B") : 1);
    }
}

static void print_request(const struct workload *workload, const struct http_request *request)
{
    const struct http_head *head = &request->head;
    (void)printf("%.*s ", SLICE_FORMAT(head->method));
    (workload->symbols && workload->symbols->captures.count ? print_target : print)(head->target);
    (void)printf(" %s\nHost: %.*s\n", http_version_name(workload->endpoint.version),
                 SLICE_FORMAT(head->authority));
    for (size_t i = 0; i < head->fields.count; i++)
        (void)printf("%.*s: %.*s\n", SLICE_FORMAT(head->fields.items[i].name),
                     SLICE_FORMAT(head->fields.items[i].value));
    if (workload->deadline_ns != NEVER)
        (void)printf("X-Timeout-Ms: %" PRIu64 "\n",
                     (uint64_t)(workload->deadline_ns / MILLISECOND));
    if (head->has_length)
        (void)printf("Content-Length: %" PRIu64 "\n", head->length);
    else if (head->has_body)
        (void)puts("Transfer-Encoding: chunked");
    if (head->accepts_trailers)
        (void)puts("TE: trailers");
    if (head->closes && !workload_is_h2(workload))
        (void)puts("Connection: close");
    (void)putchar('\n');
    if (request->body.size > 0) {
        (void)fwrite(request->body.data, 1, request->body.size, stdout);
        print(SLICE("\n\n"));
    }
}

/* As if the op had been answered with all that it looks for. */
static void pretend_answer(struct user_state *user, const struct op *op)
{
    const struct symbol_table *symbols = user->workload->symbols;
    user->status = 200;
    for (size_t i = 0; op->script && i < op->script->captures.count; i++) {
        size_t index = op->script->captures.items[i].index;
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
    struct http_request request = op->request;
    const char *detail = "out of memory";
    if (op->script && !script_holds(op->script, SCRIPT_IF, user))
        return false;
    int error = op->script ? script_render(op->script, user, &arena, &request, &detail) : 0;
    if (error == -ENODATA)
        return false;
    (void)printf("# %s, cycle %" PRIu64 ": %s\n", user->phase->name, user->cycle, op->name);
    if (error < 0)
        (void)printf("# It would fail: %s\n\n", detail);
    else
        print_request(user->workload, &request);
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
    uint64_t size = phase->is_flow ? phase->sequence.count : 1, limit = expected_cycles(phase);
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
