/* Ops from their YAML to the requests that they make and the responses that they accept. */
#include "tests/unit/support/unit.h"

#include "config/yaml/schema.h"
#include "load/data/table.h"
#include "load/plan/capture_check.h"
#include "load/plan/ops.h"
#include "load/script/script.h"
#include "load/template/predicate.h"
#include "load/template/random_values.h"

#include <math.h>

struct file {
    struct section section;
    ARRAY_OF(struct op_config) ops;
};

static const struct key file_keys[] = {
    SECTION_KEY("", &op_schema, struct file, ops, NULL, .shape = KEY_NAMED), {0}};
static const struct schema file_schema = {sizeof(struct file), file_keys, .shorthand = true};

static struct arena arena;
static struct diagnostics diagnostics;
static struct workload workload;
static struct phase phase = {.name = "main", .keeps_cookies = true};
static struct user_state user;
static struct http_request request;

static int release(__attribute__((unused)) void **state)
{
    user_state_release(&user);
    arena_release(&arena);
    diagnostics_release(&diagnostics);
    diagnostics = (struct diagnostics){0};
    return 0;
}

static void compile_for(const char *target, const char *yaml)
{
    static const char *columns[] = {"name", "home town"};
    static const uint32_t bounds[] = {0, 7, 11, 17, 17};
    static const struct data_table table = {columns, 2, 2,
                                            "a/b &\"\\"
                                            "x\r\ny"
                                            "second",
                                            .bounds = bounds};
    static const struct op_table users = {"users", .table = &table};
    static const struct op_param items = {"items", "1k"};
    release(NULL);
    struct file file;
    struct decoder decoder = {&arena, .diagnostics = &diagnostics};
    schema_init(&file_schema, &decoder, (struct position){0}, &file);
    schema_decode(&decoder, document_parse("f", slice_of(yaml), &arena, &diagnostics), &file);
    struct url url = {.authority = "site", .target = target};
    struct op_sources sources = {
        {{file.ops.items, file.ops.count}, {&items, 1}, .tables = {&users, 1}},
        &url,
        .keeps_alive = true};
    ops_compile(&sources, &workload, &arena, &diagnostics);
    user = (struct user_state){.workload = &workload, .phase = &phase};
}

static void compile(const char *yaml)
{
    compile_for("/", yaml);
    diagnostics_print(&diagnostics);
    assert_int_equal(diagnostics.error_count, 0);
}

static int render(size_t op)
{
    const char *detail;
    return script_render(workload.ops.items[op].script, &user, &arena, &request, &detail);
}

static struct slice target_of(size_t op)
{
    assert_int_equal(render(op), 0);
    return request.head.target;
}

enum answer_result { PASSED, BAD_STATUS, UNVERIFIED };

static enum answer_result answer(size_t op, unsigned status, const char *cookie, const char *body)
{
    struct http_head head = {.status = status};
    assert_int_equal(render(op), 0);
    if (cookie)
        assert_int_equal(
            http_fields_add(&head.fields, &arena, SLICE("set-cookie"), slice_of(cookie)), 0);
    struct http_response response = {&request, &head, &(struct http_fields){0},
                                     .body = slice_of(body)};
    struct inspection inspection = script_inspect(workload.ops.items[op].script, &user, &response);
    return inspection.cause ? UNVERIFIED : inspection.has_bad_status ? BAD_STATUS : PASSED;
}

TEST(values_stay_text_wherever_they_go)
{
    compile("a: '/{{users.name}}/{{users.home town | raw}}/{{`users.name`|raw}}'\n"
            "b: {body: '{\"n\":{\"t\":\"{{users.name}}{{users.home town}}\",\"c\":{{cycle}}}}'}\n"
            "c: {body: 'n={{users.name}}&{{\"{{\"|raw}}',\n"
            "    headers: {content-type: application/x-www-form-urlencoded}}\n"
            "d: {headers: {X: '{{users.home town | raw}}'}}");
    assert_slice_equal(target_of(0), "/a%2Fb%20%26%22%5C/x%0D%0Ay/a/b%20&\"\\");
    assert_int_equal(render(1), 0);
    assert_slice_equal(request.body, "{\"n\":{\"t\":\"a/b &\\\"\\\\x\\r\\ny\",\"c\":0}}");
    assert_int_equal(request.head.length, request.body.size);
    assert_int_equal(render(2), 0);
    assert_slice_equal(request.body, "n=a%2Fb%20%26%22%5C&{{");
    assert_int_equal(render(3), -EINVAL);
    user.stanza = 3;
    assert_slice_equal(target_of(0), "/second//second");
}

TEST(a_path_follows_that_of_the_target)
{
    compile_for("/api/?key=1", "{a: '/x?n={{cycle}}', b: x, c: {}, d: '?q'}");
    assert_slice_equal(target_of(0), "/api/x?key=1&n=0");
    assert_slice_equal(target_of(1), "/api/x?key=1");
    assert_slice_equal(target_of(2), "/api/?key=1");
    assert_slice_equal(target_of(3), "/api/?key=1&q");
}

TEST(random_values_follow_from_seed_cycle_and_place)
{
    compile("{a: '/{{uuid()}}{{uuid()}}', b: '/{{uniform(-3, -3)}}{{choice(items)}}{{text(5)}}'}");
    struct slice first = target_of(0);
    assert_true(slice_equals(first, target_of(0)));
    assert_memory_not_equal(first.data + 1, first.data + 1 + UUID_SIZE, UUID_SIZE);
    user.cycle++;
    assert_false(slice_equals(first, target_of(0)));
    user.cycle--;
    workload.seed++;
    assert_false(slice_equals(first, target_of(0)));
    assert_true(slice_starts_with(target_of(1), SLICE("/-31k")));
    assert_int_equal(request.head.target.size, 10);
}

TEST(zipf_gives_each_rank_its_weight)
{
    enum { RANKS = 20, DRAWS = 200000 };
    static const double exponents[] = {0, 0.5, 0.999999, 1, 2.5};
    struct random random = {1};
    for (size_t i = 0; i < COUNT_OF(exponents); i++) {
        struct zipf zipf = zipf_prepare(RANKS - 1, exponents[i]);
        double counts[RANKS] = {0}, total = 0;
        for (int draw = 0; draw < DRAWS; draw++)
            counts[generate_zipf(&random, &zipf)]++;
        for (int rank = 1; rank <= RANKS; rank++)
            total += pow(rank, -exponents[i]);
        for (int rank = 1; rank <= RANKS; rank++) {
            double expected = DRAWS * pow(rank, -exponents[i]) / total;
            assert_true(fabs(counts[rank - 1] - expected) < 4.5 * sqrt(expected));
        }
    }
}

TEST(zipf_keeps_its_shape_over_a_huge_range)
{
    struct random random = {2};
    struct zipf zipf = zipf_prepare(1000000000000000000, 1);
    int low = 0;
    for (int draw = 0; draw < 100000; draw++)
        low += generate_zipf(&random, &zipf) < 1000000000;
    assert_in_range(low, 50000, 51400); /* (ln 1e9 + 0.577) / (ln 1e18 + 0.577) is 50.7% */
}

TEST(captures_come_only_from_passing_responses)
{
    compile("a: {capture: {t: {json: /a~1b/1}, r: {regex: 'id=(\\d+)'}}}\n"
            "b: \"/{{t}}/{{r | default('none')}}\"");
    assert_int_equal(answer(0, 500, NULL, "{\"a/b\": [0, 1]}"), BAD_STATUS);
    assert_int_equal(render(1), -ENODATA);
    assert_int_equal(answer(0, 200, NULL, "{\"a/b\": [\"id=42\", 0.1]}"), PASSED);
    assert_slice_equal(target_of(1), "/0.1/42");
    assert_int_equal(answer(0, 200, NULL, "{\"a/b\": [0, \"\"]}"), PASSED);
    assert_slice_equal(target_of(1), "//none");
    assert_int_equal(answer(0, 200, NULL, "no JSON"), PASSED);
    assert_int_equal(render(1), -ENODATA);
}

TEST(an_op_is_skipped_if_its_verify_lacks_a_capture)
{
    compile("{a: {capture: {t: {regex: .+}}}, b: {verify: {body: '{{t}}'}}}");
    assert_int_equal(render(1), -ENODATA);
    answer(0, 200, NULL, "word");
    assert_int_equal(answer(1, 200, NULL, "a word"), PASSED);
}

TEST(verify_judges_status_headers_text_and_json)
{
    compile("a: {verify: {status: [2xx, 404], header: {Set-Cookie: {regex: ^a}}, body: ok,\n"
            "             json: {/n: 1.0, /c: '{{cycle}}'}}}");
    const char *good = "{\"n\": 1, \"c\": 0, \"ok\": 99999999999999999999}";
    assert_int_equal(answer(0, 404, "a", good), PASSED);
    assert_int_equal(answer(0, 302, "a", good), UNVERIFIED);
    assert_int_equal(answer(0, 403, "a", good), BAD_STATUS);
    assert_int_equal(answer(0, 200, "b", good), UNVERIFIED);
    assert_int_equal(answer(0, 200, NULL, good), UNVERIFIED);
    assert_int_equal(answer(0, 200, "a", "{\"n\": 1, \"c\": 0}"), UNVERIFIED);
    assert_int_equal(answer(0, 200, "a", "{\"n\": 2, \"c\": 0, \"ok\": 1}"), UNVERIFIED);
}

static struct slice cookies_of(size_t op)
{
    assert_int_equal(render(op), 0);
    return http_fields_get(&request.head.fields, HTTP_COOKIE);
}

TEST(cookies_obey_path_expiry_and_deletion)
{
    compile("{a: /shop/login, b: {path: /shop, headers: {Cookie: own=1}}, c: /shopping}");
    answer(0, 200, "all=1; Path=/; Expires=Fri, 01-Jan-2100 00:00:00 GMT", "");
    answer(0, 200, "near=2", "");
    assert_slice_equal(cookies_of(1), "own=1; near=2; all=1");
    assert_slice_equal(cookies_of(2), "all=1");
    answer(0, 200, "near=; Expires=Thu, 01 Jan 1970 00:00:00 GMT", "");
    answer(0, 200, "all=3; path=/", "");
    assert_slice_equal(cookies_of(1), "own=1; all=3");
    answer(0, 200, "all=3; Max-Age=0; Path=/", "");
    assert_null(cookies_of(2).data);
    user_state_release(&user);
    assert_slice_equal(cookies_of(1), "own=1");
}

TEST(the_last_valid_max_age_outranks_any_date)
{
    compile("a: /");
    answer(0, 200, "a=1; Max-Age=99999999999999999999999; Expires=1 Jan 1970 0:0:0", "");
    answer(0, 200, "b=1; Max-Age=0; Max-Age=soon", "");
    answer(0, 200, "c=1; Max-Age=-; Expires=1 Jan 1970 0:0:0", "");
    assert_slice_equal(cookies_of(0), "a=1");
}

TEST(numbers_are_compared_by_all_their_digits)
{
    static const struct {
        const char *body, *expected;
        enum answer_result checked;
    } cases[] = {
        {"18000000000000000077", "18000000000000000077", PASSED},
        {"18000000000000000077", "18000000000000000078", UNVERIFIED},
        {"18000000000000000077", "1.8e19", UNVERIFIED},
        {"1234567890123456.78", "1234567890123456.79", UNVERIFIED},
        {"19.90", "19.9", PASSED},
        {"19.899999999999999", "19.9", PASSED},
        {"0.10000000000000000001", "0.1", UNVERIFIED},
        {"1.5E+3", "1500", PASSED},
        {"0.0015", "15e-4", PASSED},
        {"10.01", "1.001e1", PASSED},
        {"1e400", "10e399", PASSED},
        {"-0.0", "0", PASSED},
        {"-1", "1", UNVERIFIED},
        {"10", "1", UNVERIFIED},
        {"0", "", UNVERIFIED},
        {"\"1.0\"", "1", UNVERIFIED},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        TEXT(yaml);
        text_format(&yaml, "a: {verify: {json: {'': '%s'}}}", cases[i].expected);
        compile(yaml.data);
        if (answer(0, 200, NULL, cases[i].body) != cases[i].checked)
            fail_msg("%s against %s", cases[i].body, cases[i].expected);
    }
}

TEST(conditions_tell_long_numbers_apart)
{
    compile("{a: {capture: {n: {json: ''}}}, b: {if: 'n == 9007199254740993'}}");
    answer(0, 200, NULL, "9007199254740992");
    assert_false(op_should_run(&workload.ops.items[1], &user));
    answer(0, 200, NULL, "9007199254740993");
    assert_true(op_should_run(&workload.ops.items[1], &user));
}

TEST(conditions_see_captures_and_the_last_status)
{
    compile("a: {capture: {s: {json: /s}}, poll: {until: 's == \"done\"'}}\n"
            "b: {if: 'status == 201', while: 'cycle > 5'}\n"
            "c: '/{{s}}'");
    const struct op *b = &workload.ops.items[1];
    answer(0, 200, NULL, "{\"s\": \"busy\"}");
    assert_true(user.is_polling);
    assert_false(op_should_run(b, &user));
    assert_int_equal(render(2), -ENODATA);
    answer(0, 201, NULL, "{\"s\": \"done\"}");
    assert_false(user.is_polling);
    assert_true(op_should_run(b, &user));
    assert_false(op_should_repeat(b, &user));
    user.cycle = 10;
    assert_true(op_should_repeat(b, &user));
}

static void assert_told(const char *words)
{
    TEXT(told);
    diagnostics_write_errors(&diagnostics, &told);
    if (!told.data || !strstr(told.data, words))
        fail_msg("\"%s\" is not in: %.*s", words, SLICE_FORMAT(text_slice(&told)));
}

TEST(mistakes_are_located_and_named)
{
    static const char *const cases[][2] = {
        {"a: /{{cylce}}", "f:1:4: unknown name \"cylce\"; did you mean \"cycle\"?"},
        {"a: /{{users.nmae}}", "did you mean \"users.name\"?"},
        {"a: /{{zpif(1, 2)}}", "did you mean \"zipf\"?"},
        {"a: /{{uniform(2, 1)}}", "is empty"},
        {"a: /{{uniform(2)}}", "is written uniform(LEAST, MOST)"},
        {"a: /{{cycle", "not closed"},
        {"a: {if: 'itmes > 1'}", "did you mean \"items\"?"},
        {"a: {poll: {interval: 1s}}", "\"until\" is missing"},
        {"a: {daemon: {limit: 2}, capture: {t: {header: X}}}", "capture has no effect"},
        {"{a: {capture: {t: {header: X}}}, b: {daemon: true, verify: {body: '{{t}}'}}}",
         "outlives its stanza"},
        {"a: {capture: {t: {json: a}}}", "not a JSON Pointer"},
        {"a: {capture: {items: {json: /a}}}", "already the name of a param"},
        {"a: {headers: {Host: 'a b'}}", "not a host"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        compile_for("/", cases[i][0]);
        assert_told(cases[i][1]);
    }
}

TEST(a_phase_must_make_the_captures_that_it_needs)
{
    compile("{a: '/{{t}}', b: {capture: {t: {header: X}}}}");
    struct capture_check *check = capture_check_create(&workload, &arena);
    struct phase some = {.name = "p", .sequence = {(unsigned[]){0, 1}, 2}};
    capture_check_run(check, &some, (struct position){.source = "f"}, &diagnostics);
    assert_int_equal(diagnostics.error_count, 0);
    some.sequence.count = 1;
    capture_check_run(check, &some, (struct position){.source = "f"}, &diagnostics);
    assert_told("op a needs the capture \"t\"");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_stay_text_wherever_they_go),
        cmocka_unit_test(a_path_follows_that_of_the_target),
        cmocka_unit_test(random_values_follow_from_seed_cycle_and_place),
        cmocka_unit_test(zipf_gives_each_rank_its_weight),
        cmocka_unit_test(zipf_keeps_its_shape_over_a_huge_range),
        cmocka_unit_test(captures_come_only_from_passing_responses),
        cmocka_unit_test(an_op_is_skipped_if_its_verify_lacks_a_capture),
        cmocka_unit_test(verify_judges_status_headers_text_and_json),
        cmocka_unit_test(cookies_obey_path_expiry_and_deletion),
        cmocka_unit_test(the_last_valid_max_age_outranks_any_date),
        cmocka_unit_test(numbers_are_compared_by_all_their_digits),
        cmocka_unit_test(conditions_tell_long_numbers_apart),
        cmocka_unit_test(conditions_see_captures_and_the_last_status),
        cmocka_unit_test(mistakes_are_located_and_named),
        cmocka_unit_test(a_phase_must_make_the_captures_that_it_needs),
    };
    return cmocka_run_group_tests(tests, NULL, release);
}
