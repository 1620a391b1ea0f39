/* The engine on a driver and a transport that speak no protocol and open no socket. */
#include "tests/unit/support/unit.h"

#include "load/model/driver.h"
#include "load/run.h"
#include "load/template/symbol_table.h"

#include <stdlib.h>

static unsigned opened, closed, attempts;
static char trace[64]; /* for each attempt, its op's name and its target's number */

static struct load_connection *open_connection(const struct target *target,
                                               const struct connection_options *options)
{
    (void)options;
    struct load_connection *connection = malloc(sizeof *connection);
    connection->target = target;
    opened++;
    return connection;
}

static void close_connection(struct load_connection *connection)
{
    closed++;
    free(connection);
}

static const struct transport transport = {open_connection, .close = close_connection};
static const struct target targets[] = {{.transport = &transport}, {.transport = &transport}};

/* An op's request is the sample that its attempts give. */
static int attempt(const struct load_attempt *attempt, struct sample *sample)
{
    if (2 * attempts + 2 < sizeof trace) {
        trace[2 * attempts] = *attempt->op->name;
        trace[2 * attempts + 1] = (char)('0' + (attempt->connection->target - targets));
    }
    attempts++;
    *sample = *(const struct sample *)attempt->request;
    return 0;
}

static const struct driver driver = {.attempt = attempt};
static const struct sample success = {.bytes_sent = 10}, reset = {.cause = ERROR_KIND_RESET};

static struct op ops[] = {
    {"a", &driver, .target = 0, .request = &success},
    {"b", &driver, .target = 1, .request = &success},
    {"c", &driver, .target = 0, .request = &reset, .retries.attempts = 2},
};

/* The workload outlives the result. */
static struct result *run(const struct step *flow, uint64_t cycles)
{
    static unsigned sequence[] = {0, 1, 2};
    static const struct target *all_targets[] = {&targets[0], &targets[1]};
    static const struct symbol_table no_symbols;
    static struct phase phase;
    static struct workload workload;
    phase = (struct phase){"main",
                           {sequence, COUNT_OF(sequence)},
                           flow,
                           .duration_ns = NEVER,
                           .cycles = cycles,
                           .concurrency = 1,
                           .recorded = true};
    workload = (struct workload){
        .targets = {all_targets, COUNT_OF(all_targets)},
        .ops = {ops, COUNT_OF(ops)},
        .phases = {&phase, 1},
        .symbols = &no_symbols,
        .workers = 1,
        .depth = 1,
        .timeout_ns = NEVER,
        .deadline_ns = NEVER,
        .grace_ns = SECOND,
        .shard_count = 1,
    };
    opened = closed = attempts = 0;
    memset(trace, 0, sizeof trace);
    struct result *result = load_run_workload(&workload);
    assert_non_null(result);
    return result;
}

TEST(samples_are_counted_and_retried_whatever_the_protocol)
{
    struct result *result = run(NULL, 6);
    const struct op_stats *stats = &result->all.stats;
    assert_int_equal(stats->ok, 4);
    assert_int_equal(stats->failed, 2);
    assert_int_equal(stats->causes[ERROR_KIND_RESET].count, 4);
    assert_int_equal(stats->bytes_sent, 40);
    result_destroy(result);
}

TEST(each_op_gets_the_connection_to_its_own_target)
{
    result_destroy(run(NULL, 3));
    assert_string_equal(trace, "a0b1c0c0");
    assert_int_equal(opened, 2);
    assert_int_equal(closed, 2);
}

TEST(nested_steps_run_in_order_and_stop_at_the_last_cycle)
{
    static const struct step pair[] = {{.kind = STEP_OP}, {.kind = STEP_OP}};
    static const struct step steps[] = {{STEP_SEQUENCE, 2, .children = pair}, {.kind = STEP_OP}};
    result_destroy(run(&(struct step){STEP_SEQUENCE, 2, .children = steps}, 4));
    assert_string_equal(trace, "a0b1c0c0a0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(samples_are_counted_and_retried_whatever_the_protocol),
        cmocka_unit_test(each_op_gets_the_connection_to_its_own_target),
        cmocka_unit_test(nested_steps_run_in_order_and_stop_at_the_last_cycle),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
