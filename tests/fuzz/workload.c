/* The parts of an input are a workload; the file `data` beside it; and the body, the cookie and the
 * coding with which every request is answered. The first requests of each phase go out as HTTP/1.
 */
#include "load/model/driver.h"
#include "load/plan/settings.h"
#include "load/script/script.h"
#include "load/template/predicate.h"
#include "load/template/rows.h"
#include "tests/fuzz/files.h"
#include "tests/fuzz/relay.h"

enum { CYCLES_TRIED = 6, PHASES_TRIED = 3, LARGEST_CHECKED = 8 << 10, LONGEST_DETAIL = 500 };

struct answer {
    struct http_head head;
    struct slice body;
};

static void send_request(const struct http_request *request, struct arena *arena)
{
    WIRE(server, .step = 0);
    ACCOUNT(account);
    struct h1 to;
    h1_init(&to, H1_CLIENT, wire_stream(&server), arena);
    relay_made_request(&request->head, request->body, &to, &account);
    check_requests(SLICE(""), &server, &account);
}

static void perform(struct user_state *user, const struct answer *answer)
{
    size_t index = phase_op_of(user->phase, user->cycle);
    REQUIRE(index < user->workload->ops.count);
    const struct op *op = &user->workload->ops.items[index];
    AT_EXIT(arena_release) struct arena arena = {0};
    const void *rendered = op->request;
    const char *detail;
    if (op->script && (!op_should_run(op, user) || rows_take(op->tables, user) < 0 ||
                       op->driver->render(op, user, &arena, &rendered, &detail) < 0))
        return;
    const struct http_request *request = rendered;
    if (request->body.size <= LARGEST_CHECKED && request->head.target.size <= LARGEST_CHECKED)
        send_request(request, &arena);
    if (!op->script)
        return;
    user->status = answer->head.status;
    struct http_response response = {request, &answer->head, &(struct http_fields){0},
                                     .body = answer->body};
    detail = script_inspect(op->script, user, &response).detail;
    REQUIRE(!detail || (strlen(detail) <= LONGEST_DETAIL && !strpbrk(detail, "\r\n\33")));
    op_should_repeat(op, user);
}

static void try_phase(const struct workload *workload, const struct phase *phase,
                      const struct answer *answer)
{
    REQUIRE(phase->sequence.count > 0 && phase->concurrency > 0);
    AT_EXIT(user_state_release) struct user_state user = {.workload = workload, .phase = phase};
    for (; user.cycle < MIN(CYCLES_TRIED, phase->sequence.count); user.cycle++)
        perform(&user, answer);
}

static void try_plan(const struct load_plan *plan, struct slice input)
{
    TEXT(announcement);
    settings_announce(&announcement, plan);
    json_auto_t *settings = settings_json(plan);
    REQUIRE(json_is_object(settings));

    struct answer answer = {.head.status = 200, .body = take_part(&input)};
    struct slice cookie = take_part(&input);
    struct http_field fields[] = {http_field_of(SLICE("Content-Encoding"), input),
                                  http_field_of(SLICE("Set-Cookie"), slice_trim(cookie))};
    answer.head.fields = (struct http_fields){fields, .count = 1 + is_printable(cookie, "\t")};
    for (size_t i = 0; i < MIN(PHASES_TRIED, plan->workload.phases.count); i++)
        try_phase(&plan->workload, &plan->workload.phases.items[i], &answer);
}

void fuzz_workload(struct slice input)
{
    char *const words[] = {"--file", "/load/workload.yaml", "--workers=1", "--seed=1", NULL};
    files_offer(words[1], take_part(&input));
    files_offer("/load/data", take_part(&input));
    struct problem problem;
    AT_EXIT(arguments_release) struct arguments arguments;
    REQUIRE(arguments_parse(&arguments, &load_syntax, words, &problem) == 0);

    AT_EXIT(plan_release) struct load_plan plan = {0};
    DIAGNOSTICS(diagnostics);
    int result = plan_make(&plan, &arguments, &diagnostics, &problem);
    check_mistakes(&diagnostics);
    if (result == 0 && diagnostics.error_count == 0)
        try_plan(&plan, input);
}
