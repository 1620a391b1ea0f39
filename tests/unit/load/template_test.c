/* Random templates, against the same text put together by hand and read back by a decoder. */
#include "tests/unit/support/property.h"

#include "base/memory.h"
#include "load/data/table.h"
#include "load/template/template.h"

#include <inttypes.h>
#include <jansson.h>

static struct arena arena;
static struct slice cells[3];
static uint32_t bounds[COUNT_OF(cells) + 1];
static struct data_table table = {(const char *[]){"name"}, 1, COUNT_OF(cells), .bounds = bounds};
static const struct op_table users = {"users", .table = &table};
static struct op_param param = {.name = "param"};

static int render(const char *text, enum escaping escaping, uint64_t number, struct slice *output)
{
    static const struct phase phase = {.name = "main"};
    DIAGNOSTICS(diagnostics);
    struct symbol_sources sources = {.params = {&param, 1}, .tables = {&users, 1}};
    struct workload workload = {.symbols = symbol_table_create(&sources, &arena, &diagnostics)};
    struct template_scope scope = {workload.symbols, .arena = &arena};
    struct problem problem;
    const struct template *template = template_compile(text, escaping, &scope, &problem);
    if (!template)
        fail_msg("%s: %s", text, problem.text);
    struct user_state user = {&workload, &phase, number, .cycle = 7 * number};
    return template_render(template, &user, &arena, output);
}

static const char *hostile_text(struct random *random)
{
    static const char *const pieces[] = {"a",  " ", "\"",       "\\",   "/",  "%",         "%41",
                                         "&",  "+", "?",        "#",    "{{", "{{param}}", "}}",
                                         "\t", "=", "\xc3\xa9", "\r\n", "\1", "\\u0041"};
    TEXT(text);
    for (uint64_t left = random_below(random, 6); left > 0; left--)
        text_add(&text, slice_of(PICK(random, pieces)));
    return must(arena_string(&arena, text_slice(&text)));
}

/* Adds a piece to the template, and what it means in that stanza to `meant`. */
static void add_piece(struct random *random, uint64_t number, struct text *template,
                      struct text *meant)
{
    char digits[DECIMAL_SIZE];
    const struct {
        const char *written;
        struct slice meaning;
    } pieces[] = {
        {"word", SLICE("word")},
        {"{{param}}", slice_of(param.text)},
        {"{{ users.name }}", cells[number % COUNT_OF(cells)]},
        {"{{`users.name`}}", cells[number % COUNT_OF(cells)]},
        {"{{cycle}}", slice_from_number(digits, 7 * number)},
        {"{{'{{\"'}}", SLICE("{{\"")},
        {"{{choice(param, param)}}", slice_of(param.text)},
        {"{{uniform(-5, -5)}}", SLICE("-5")},
    };
    size_t index = random_below(random, COUNT_OF(pieces));
    text_add(template, slice_of(pieces[index].written));
    text_add(meant, pieces[index].meaning);
}

static void assert_url_means(struct slice output, const char *meant)
{
    const char *text = must(arena_string(&arena, output));
    assert_null(strpbrk(text, " \"\\/&+?#{}=\t\r\n\1\xc3"));
    assert_slice_equal(slice_percent_decode(output, must(arena_allocate(&arena, output.size))),
                       meant);
}

static void assert_json_means(struct slice output, const char *meant)
{
    struct slice quoted = ARENA_JOIN(&arena, SLICE("\""), output, SLICE("\""));
    json_auto_t *string = json_loadb(quoted.data, quoted.size, JSON_DECODE_ANY, NULL);
    assert_true(json_is_string(string));
    assert_string_equal(json_string_value(string), meant);
}

PROPERTY(a_decoder_finds_the_values_as_they_were, 2000)
{
    uint64_t number = random_magnitude(random, 50);
    param.text = hostile_text(random);
    for (size_t i = 0; i < COUNT_OF(cells); i++) {
        cells[i] = slice_of(hostile_text(random));
        bounds[i + 1] = bounds[i] + (uint32_t)cells[i].size;
    }
    table.text = arena_join(&arena, cells, COUNT_OF(cells)).data;
    TEXT(template);
    TEXT(meant);
    for (uint64_t left = 1 + random_below(random, 6); left > 0; left--)
        add_piece(random, number, &template, &meant);

    struct slice output;
    assert_int_equal(render(template.data, ESCAPE_NOTHING, number, &output), 0);
    assert_slice_equal(output, meant.data ?: "");
    assert_int_equal(render(template.data, ESCAPE_URL, number, &output), 0);
    assert_url_means(output, meant.data ?: "");
    assert_int_equal(render(template.data, ESCAPE_JSON, number, &output), 0);
    assert_json_means(output, meant.data ?: "");
    assert_int_equal(render("{{users.name | raw}}", ESCAPE_HEADER, number, &output),
                     strpbrk(cells[number % COUNT_OF(cells)].data, "\r\1") ? -EINVAL : 0);
    arena_release(&arena);
}

static int64_t any_bound(struct random *random)
{
    int64_t size = (int64_t)random_magnitude(random, 63);
    size = random_below(random, 4) ? size : INT64_MAX - size;
    return random_below(random, 2) ? size : -size;
}

static int64_t draw(const char *template, uint64_t number)
{
    struct slice output;
    assert_int_equal(render(template, ESCAPE_NOTHING, number, &output), 0);
    char *end;
    int64_t value = strtoll(must(arena_string(&arena, output)), &end, 10);
    assert_true(output.size > 0 && *end == '\0');
    return value;
}

PROPERTY(a_random_number_is_in_its_range_and_follows_from_the_cycle, 2000)
{
    static const char *const exponents[] = {"0", "0.5", "1", "1.0000001", "2", "100"};
    param.text = NULL;
    int64_t a = any_bound(random), b = any_bound(random);
    TEXT(template);
    bool is_zipf = random_below(random, 2);
    text_format(&template, "{{%s(%" PRId64 ", %" PRId64 "%s%s)}}", is_zipf ? "zipf" : "uniform",
                MIN(a, b), MAX(a, b), is_zipf ? ", " : "", is_zipf ? PICK(random, exponents) : "");
    uint64_t number = random_magnitude(random, 50);
    int64_t value = draw(template.data, number);
    assert_true(value >= MIN(a, b) && value <= MAX(a, b));
    assert_true(draw(template.data, number) == value);
    arena_release(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        property_test(a_decoder_finds_the_values_as_they_were),
        property_test(a_random_number_is_in_its_range_and_follows_from_the_cycle),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
