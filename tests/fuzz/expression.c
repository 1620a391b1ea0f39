/* The parts of an input are an expression, and the texts of the names `a` and `b`. */
#include "load/expr/expression.h"
#include "base/memory.h"
#include "tests/fuzz/target.h"

#include <math.h>

static const struct {
    const char *text;
    enum dimension dimension;
} names[] = {{"a", DIMENSION_ANY},         {"b", DIMENSION_ANY},
             {"missing", DIMENSION_ANY},   {"unknown", DIMENSION_NUMBER},
             {"read.p99", DIMENSION_TIME}, {"error_rate", DIMENSION_SHARE}};

static bool resolve(void *unused, struct expression_name *name)
{
    (void)unused;
    for (name->slot = 0; name->slot < COUNT_OF(names); name->slot++) {
        name->dimension = names[name->slot].dimension;
        if (strcmp(name->text, names[name->slot].text) == 0)
            return true;
        suggestion_offer(&name->suggestion, names[name->slot].text);
    }
    return false;
}

static struct term fetch(void *terms, unsigned slot)
{
    return ((const struct term *)terms)[slot];
}

/* 1 or 0, or -1 if it is refused. */
static int judge(const char *before, const char *text, const char *after, struct term *terms)
{
    AT_EXIT(arena_release) struct arena arena = {0};
    TEXT(whole);
    text_format(&whole, "%s%s%s", before, text, after);
    struct problem problem = {0};
    const struct expression *expression =
        expression_compile(whole.data ?: "", resolve, NULL, &arena, &problem);
    REQUIRE(expression || *problem.text);
    return expression ? expression_holds(expression, fetch, terms) : -1;
}

void fuzz_expression(struct slice input)
{
    AT_EXIT(arena_release) struct arena arena = {0};
    const char *text = must(arena_string(&arena, take_part(&input)));
    struct slice a = take_part(&input);
    struct term terms[COUNT_OF(names)] = {
        term_of_text(a),     term_of_text(input),  {0},
        term_of_number(NAN), term_of_number(0.05), term_of_number(0.01)};
    int holds = judge("", text, "", terms);
    if (holds < 0)
        return;
    /* These may be refused, for their depth. */
    REQUIRE(judge("not not (", text, ")", terms) != !holds);
    REQUIRE(judge("false or (", text, ") and true", terms) != !holds);
    REQUIRE(!holds || judge("not (", text, ")", terms) != 1);
}
