#include "load/expr/expression_internal.h"

#include "load/util/decimal.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { NUMBER_SIZE = 48 };

struct source {
    expression_fetcher *fetch;
    void *context;
};

enum truth { TRUTH_NO, TRUTH_UNKNOWN, TRUTH_YES };

bool term_to_number(struct term term, double *number)
{
    *number = term.number;
    if (term.kind != TERM_TEXT)
        return term.kind == TERM_NUMBER;
    if (term.text.size == 0 || term.text.size >= NUMBER_SIZE)
        return false;
    char digits[NUMBER_SIZE], *end;
    *slice_put(digits, term.text) = '\0';
    if (strspn(digits, "0123456789+-.eE") != term.text.size)
        return false;
    *number = strtod(digits, &end);
    return *end == '\0' && isfinite(*number);
}

static struct slice to_text(struct term term, char storage[static NUMBER_SIZE])
{
    struct decimal written;
    if (term.kind == TERM_TEXT || (term.number >= 1e15 && decimal_parse(term.text, &written)))
        return term.text;
    return (struct slice){storage, (size_t)snprintf(storage, NUMBER_SIZE, "%.15g", term.number)};
}

static bool is_unknown(struct term term)
{
    return term.kind == TERM_NUMBER && isnan(term.number);
}

static enum truth to_truth(struct term term)
{
    double number;
    if (is_unknown(term))
        return TRUTH_UNKNOWN;
    if (term_to_number(term, &number))
        return number != 0 ? TRUTH_YES : TRUTH_NO;
    bool denies = term.kind == TERM_MISSING || term.text.size == 0 ||
                  slice_equals(term.text, SLICE("false")) || slice_equals(term.text, SLICE("null"));
    return denies ? TRUTH_NO : TRUTH_YES;
}

static struct term term_of_truth(enum truth truth)
{
    if (truth == TRUTH_UNKNOWN)
        return term_of_number(NAN);
    return term_of_text(truth == TRUTH_YES ? SLICE("true") : SLICE("false"));
}

static int order_texts(struct slice a, struct slice b)
{
    int order = a.size && b.size ? memcmp(a.data, b.data, MIN(a.size, b.size)) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

/* Below, at or above 0; NAN if the two have no order. */
static double order_of(struct term a, struct term b)
{
    double x, y;
    bool are_texts = a.kind == TERM_TEXT && b.kind == TERM_TEXT;
    bool a_is_number = term_to_number(a, &x), b_is_number = term_to_number(b, &y);
    if (!a_is_number || !b_is_number)
        return are_texts && a_is_number == b_is_number ? (double)order_texts(a.text, b.text) : NAN;
    /* Long identifiers may differ by less than a double can tell. */
    struct decimal exact_x, exact_y;
    if (x == y && fabs(x) >= 0x1p53 && decimal_parse(a.text, &exact_x) &&
        decimal_parse(b.text, &exact_y))
        return decimal_compare(exact_x, exact_y);
    return (x > y) - (x < y);
}

static bool contains(struct term whole, struct term part)
{
    if (whole.kind == TERM_MISSING || part.kind == TERM_MISSING)
        return false;
    char storage[2][NUMBER_SIZE];
    struct slice text = to_text(whole, storage[0]), word = to_text(part, storage[1]);
    return !word.size || (text.size && memmem(text.data, text.size, word.data, word.size));
}

static bool compare(enum operation operation, struct term a, struct term b)
{
    if (operation == OPERATION_CONTAINS)
        return contains(a, b);
    double order = order_of(a, b);
    if (order < 0)
        return operation == OPERATION_LESS || operation == OPERATION_AT_MOST ||
               operation == OPERATION_UNEQUAL;
    if (order > 0)
        return operation == OPERATION_MORE || operation == OPERATION_AT_LEAST ||
               operation == OPERATION_UNEQUAL;
    if (order == 0)
        return operation == OPERATION_EQUAL || operation == OPERATION_AT_MOST ||
               operation == OPERATION_AT_LEAST;
    return operation == OPERATION_UNEQUAL;
}

static struct term calculate(enum operation operation, struct term a, struct term b)
{
    double x, y;
    if (!term_to_number(a, &x) || !term_to_number(b, &y))
        return (struct term){0};
    if (operation == OPERATION_MULTIPLY)
        return term_of_number(x * y);
    if (operation == OPERATION_DIVIDE)
        return term_of_number(y != 0 ? x / y : NAN);
    return term_of_number(operation == OPERATION_ADD ? x + y : x - y);
}

static struct term combine(enum operation operation, struct term a, struct term b)
{
    if (operation == OPERATION_OR)
        return term_of_truth(MAX(to_truth(a), to_truth(b)));
    if (operation == OPERATION_AND)
        return term_of_truth(MIN(to_truth(a), to_truth(b)));
    if (is_unknown(a) || is_unknown(b))
        return term_of_number(NAN);
    if (operation >= OPERATION_ADD)
        return calculate(operation, a, b);
    return term_of_truth(compare(operation, a, b) ? TRUTH_YES : TRUTH_NO);
}

static struct term evaluate(const struct expression *node, const struct source *source)
{
    if (node->operation == OPERATION_LITERAL)
        return node->literal;
    if (node->operation == OPERATION_NAME)
        return source->fetch(source->context, node->slot);
    struct term right = evaluate(node->right, source);
    if (node->operation == OPERATION_NOT)
        return term_of_truth(TRUTH_YES - to_truth(right));
    return combine(node->operation, evaluate(node->left, source), right);
}

bool expression_holds(const struct expression *expression, expression_fetcher *fetch, void *context)
{
    return to_truth(evaluate(expression, &(struct source){fetch, context})) == TRUTH_YES;
}

struct term expression_value(const struct expression *expression, expression_fetcher *fetch,
                             void *context)
{
    return evaluate(expression, &(struct source){fetch, context});
}

bool expression_is_lone_slot(const struct expression *expression)
{
    return expression->operation == OPERATION_NAME;
}

bool expression_is_truth(const struct expression *expression)
{
    return expression->dimension == DIMENSION_TRUTH;
}
