/* Precedence climbing, straight from the text. A function that gives a node gives NULL once it has
 * filled in the problem. */
#include "load/expr/expression_internal.h"

#include "base/clock.h"
#include "base/memory.h"
#include "config/value/units.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { DEPTH_LIMIT = 48, QUOTED_LIMIT = 120 };

enum level { LEVEL_OR, LEVEL_AND, LEVEL_COMPARISON, LEVEL_SUM, LEVEL_PRODUCT, LEVEL_SIGN };

/* A spelling stands before those that it starts with. */
static const struct infix {
    const char *spelling;
    enum operation operation;
    enum level level;
} infixes[] = {
    {"or", OPERATION_OR, LEVEL_OR},
    {"||", OPERATION_OR, LEVEL_OR},
    {"and", OPERATION_AND, LEVEL_AND},
    {"&&", OPERATION_AND, LEVEL_AND},
    {"==", OPERATION_EQUAL, LEVEL_COMPARISON},
    {"!=", OPERATION_UNEQUAL, LEVEL_COMPARISON},
    {"<=", OPERATION_AT_MOST, LEVEL_COMPARISON},
    {"<", OPERATION_LESS, LEVEL_COMPARISON},
    {">=", OPERATION_AT_LEAST, LEVEL_COMPARISON},
    {">", OPERATION_MORE, LEVEL_COMPARISON},
    {"contains", OPERATION_CONTAINS, LEVEL_COMPARISON},
    {"+", OPERATION_ADD, LEVEL_SUM},
    {"-", OPERATION_SUBTRACT, LEVEL_SUM},
    {"*", OPERATION_MULTIPLY, LEVEL_PRODUCT},
    {"/", OPERATION_DIVIDE, LEVEL_PRODUCT},
};

struct parser {
    const char *text, *at;
    unsigned depth;
    expression_resolver *resolve;
    void *context;
    struct arena *arena;
    struct problem *problem;
    expression_call_reader *read_call; /* NULL unless it stands inside other text */
};

PRINTF_LIKE(3)
static const struct expression *refuse(struct parser *parser, const char *at, const char *format,
                                       ...)
{
    char reason[320];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    if (parser->read_call)
        problem_set(parser->problem, -EINVAL, "%s", reason);
    else
        problem_set(parser->problem, -EINVAL, "at character %td of \"%.*s\": %s",
                    at - parser->text + 1, QUOTED_LIMIT, parser->text, reason);
    return NULL;
}

static const struct expression *refuse_depth(struct parser *parser)
{
    return refuse(parser, parser->at, "this nests more than %d deep", DEPTH_LIMIT);
}

static bool is_digit(char letter)
{
    return letter >= '0' && letter <= '9';
}

static bool is_letter(char letter)
{
    return (ascii_lower(letter) >= 'a' && ascii_lower(letter) <= 'z') || letter == '_' ||
           (unsigned char)letter >= 0x80;
}

static bool is_in_word(char letter)
{
    return is_letter(letter) || is_digit(letter) || letter == '.';
}

/* A hyphen joins the parts of a name, but not those of a number. */
static struct slice word_at(const char *start)
{
    const char *end = start;
    while (is_in_word(*end) || (*end == '-' && is_letter(*start) && is_in_word(end[1])))
        end++;
    return (struct slice){start, (size_t)(end - start)};
}

static const char *skip_spaces(struct parser *parser)
{
    return parser->at += strspn(parser->at, " \t\r\n");
}

static bool take(struct parser *parser, const char *spelling)
{
    const char *at = skip_spaces(parser);
    bool found = is_letter(*spelling) ? slice_equals(word_at(at), slice_of(spelling))
                                      : strncmp(at, spelling, strlen(spelling)) == 0;
    parser->at += found ? strlen(spelling) : 0;
    return found;
}

/* Keeps a node whose text runs from `start` to here. */
static const struct expression *keep(struct parser *parser, const char *start,
                                     struct expression made)
{
    made.source = slice_trim((struct slice){start, (size_t)(parser->at - start)});
    made.height = 1 + MAX(made.left ? made.left->height : 0, made.right ? made.right->height : 0);
    if (made.height > DEPTH_LIMIT)
        return refuse_depth(parser);
    return memcpy(must(arena_allocate(parser->arena, sizeof made)), &made, sizeof made);
}

static const struct expression *literal(struct parser *parser, const char *start, struct term term,
                                        enum dimension dimension)
{
    return keep(parser, start, (struct expression){.literal = term, .dimension = dimension});
}

/* Plain digits must give the very double that the same digits in a capture give. */
static struct term term_of_written(struct slice word, double number)
{
    char *end;
    double plain = strtod(word.data, &end);
    return end == word.data + word.size ? (struct term){TERM_NUMBER, plain, word}
                                        : term_of_number(number);
}

static const struct expression *parse_number(struct parser *parser)
{
    struct slice word = word_at(parser->at);
    struct problem ignored;
    double number;
    uint64_t time_ns;
    parser->at += word.size;
    if (number_parse(word, &number, &ignored) == 0) {
        if (!take(parser, "%"))
            return literal(parser, word.data, term_of_written(word, number), DIMENSION_NUMBER);
        /* Whole numbers are divided, so that 0.7% is the very double that 7 / 1000 is. */
        return literal(parser, word.data, term_of_number(round(number * 1e9) / 1e11),
                       DIMENSION_SHARE);
    }
    if (duration_parse(word, &time_ns, &ignored) == 0)
        return literal(parser, word.data, term_of_number((double)time_ns / SECOND), DIMENSION_TIME);
    return refuse(parser, word.data, "%.*s is not a number such as 2.5, 10k, 50ms or 1%%",
                  SLICE_FORMAT(word));
}

/* A backslash keeps the quote, or another backslash, as it is. NULL if the quote is not closed. */
static const char *take_quoted(struct parser *parser)
{
    const char *start = parser->at, *end = start + 1;
    while (*end && *end != *start)
        end += *end == '\\' && end[1] ? 2 : 1;
    if (!*end) {
        refuse(parser, start, "this quote is never closed");
        return NULL;
    }
    char *text = must(arena_array(parser->arena, (size_t)(end - start), 1)), *into = text;
    for (const char *at = start + 1; at < end; at++) {
        at += *at == '\\' && (at[1] == *start || at[1] == '\\');
        *into++ = *at;
    }
    parser->at = end + 1;
    return text;
}

static const struct expression *resolve_name(struct parser *parser, const char *start,
                                             const char *text)
{
    struct expression_name name = {.text = text, .suggestion.word = text};
    if (parser->resolve(parser->context, &name))
        return keep(parser, start,
                    (struct expression){OPERATION_NAME, name.dimension, .slot = name.slot});
    if (strchr(text, '-') && !name.suggestion.best)
        return refuse(parser, start, "unknown name %s; to subtract, put spaces round the -", text);
    if (!name.suggestion.best)
        return refuse(parser, start, "unknown name %s", text);
    return refuse(parser, start, "unknown name %s; did you mean %s?", text, name.suggestion.best);
}

static const struct expression *parse_quoted(struct parser *parser)
{
    const char *start = parser->at, *text = take_quoted(parser);
    if (!text)
        return NULL;
    return *start == '`' ? resolve_name(parser, start, text)
                         : literal(parser, start, term_of_text(slice_of(text)), DIMENSION_ANY);
}

static const struct expression *parse_call(struct parser *parser, struct slice word)
{
    struct expression_name function = {.text = must(arena_string(parser->arena, word))};
    if (!parser->read_call(parser->context, &function, &parser->at))
        return NULL;
    return keep(parser, word.data, (struct expression){OPERATION_NAME, .slot = function.slot});
}

static const struct expression *parse_word(struct parser *parser)
{
    struct slice word = word_at(parser->at);
    parser->at += word.size;
    if (slice_equals(word, SLICE("true")) || slice_equals(word, SLICE("false")))
        return literal(parser, word.data, term_of_text(word), DIMENSION_TRUTH);
    if (parser->read_call && take(parser, "("))
        return parse_call(parser, word);
    return resolve_name(parser, word.data, must(arena_string(parser->arena, word)));
}

static const char *noun_of(const struct expression *value)
{
    static const char *const nouns[] = {"a value", "a plain number", "a time", "a percentage",
                                        "true or false"};
    return nouns[value->dimension];
}

/* Passes on what may stand as a condition. */
static const struct expression *as_condition(struct parser *parser, const struct expression *value)
{
    if (!value || value->dimension == DIMENSION_ANY || value->dimension == DIMENSION_TRUTH)
        return value;
    return refuse(parser, value->source.data, "%.*s is %s; compare it with something",
                  SLICE_FORMAT(value->source), noun_of(value));
}

static bool is_bare_number(const struct expression *value)
{
    return value->operation == OPERATION_LITERAL && value->dimension == DIMENSION_NUMBER;
}

static bool fits_any_dimension(const struct expression *value)
{
    return value->dimension == DIMENSION_ANY ||
           (is_bare_number(value) && value->literal.number == 0);
}

static const struct expression *refuse_unlike(struct parser *parser, const struct expression *a,
                                              const struct expression *b)
{
    const struct expression *bare = is_bare_number(a) ? a : b, *other = bare == a ? b : a;
    double number = bare->literal.number;
    if (is_bare_number(bare) && other->dimension == DIMENSION_TIME)
        return refuse(parser, bare->source.data, "%.*s is a time, so %g needs a unit, as in %gms",
                      SLICE_FORMAT(other->source), number, number);
    if (is_bare_number(bare) && other->dimension == DIMENSION_SHARE)
        return refuse(parser, bare->source.data,
                      "%.*s is a percentage, so %g needs a unit, as in %g%%",
                      SLICE_FORMAT(other->source), number, number < 1 ? number * 100 : number);
    return refuse(parser, b->source.data, "%.*s is %s, but %.*s is %s", SLICE_FORMAT(a->source),
                  noun_of(a), SLICE_FORMAT(b->source), noun_of(b));
}

static enum dimension measure_of(const struct infix *infix, const struct expression *left,
                                 const struct expression *right)
{
    if (infix->level <= LEVEL_COMPARISON)
        return DIMENSION_TRUTH;
    if (infix->level == LEVEL_SUM)
        return fits_any_dimension(left) && !fits_any_dimension(right) ? right->dimension
                                                                      : left->dimension;
    bool multiplies = infix->operation == OPERATION_MULTIPLY;
    if (left->dimension == DIMENSION_TIME)
        return right->dimension == DIMENSION_TIME ? DIMENSION_ANY : DIMENSION_TIME;
    return multiplies && right->dimension == DIMENSION_TIME ? DIMENSION_TIME : DIMENSION_ANY;
}

static const struct expression *join(struct parser *parser, const char *start,
                                     const struct infix *infix, const struct expression *left,
                                     const struct expression *right)
{
    if (infix->level <= LEVEL_AND) {
        if (!as_condition(parser, left) || !as_condition(parser, right))
            return NULL;
    } else if (infix->level < LEVEL_PRODUCT && left->dimension != right->dimension &&
               !fits_any_dimension(left) && !fits_any_dimension(right)) {
        return refuse_unlike(parser, left, right);
    }
    return keep(parser, start,
                (struct expression){infix->operation, measure_of(infix, left, right), .left = left,
                                    .right = right});
}

static const struct expression *parse(struct parser *parser, enum level least);

static const struct expression *parse_not(struct parser *parser, const char *start)
{
    const struct expression *right = as_condition(parser, parse(parser, LEVEL_COMPARISON));
    if (!right)
        return NULL;
    return keep(parser, start, (struct expression){OPERATION_NOT, DIMENSION_TRUTH, .right = right});
}

static const struct expression *parse_minus(struct parser *parser, const char *start)
{
    const struct expression *zero = literal(parser, start, term_of_number(0), DIMENSION_ANY);
    const struct expression *right = parse(parser, LEVEL_SIGN);
    if (!right)
        return NULL;
    return keep(
        parser, start,
        (struct expression){OPERATION_SUBTRACT, right->dimension, .left = zero, .right = right});
}

static const struct expression *parse_operand(struct parser *parser)
{
    const char *start = skip_spaces(parser);
    if (take(parser, "not") || take(parser, "!"))
        return parse_not(parser, start);
    if (take(parser, "-"))
        return parse_minus(parser, start);
    if (take(parser, "(")) {
        const struct expression *inner = parse(parser, LEVEL_OR);
        return !inner || take(parser, ")") ? inner : refuse(parser, parser->at, "expected a )");
    }
    if (*start == '"' || *start == '\'' || *start == '`')
        return parse_quoted(parser);
    if (is_in_word(*start))
        return is_letter(*start) ? parse_word(parser) : parse_number(parser);
    if (*start == '/')
        return refuse(parser, start, "a name with a / needs backticks, as in `/items/:id.p99`");
    return refuse(parser, start, "expected a name, a number or quoted text");
}

static const struct infix *take_infix(struct parser *parser, enum level least)
{
    for (const struct infix *infix = infixes; infix < infixes + COUNT_OF(infixes); infix++)
        if (infix->level >= least && take(parser, infix->spelling))
            return infix;
    return NULL;
}

/* Takes as much as is joined by operators of this level or a tighter one. */
static const struct expression *parse(struct parser *parser, enum level least)
{
    if (++parser->depth > DEPTH_LIMIT)
        return refuse_depth(parser);
    const char *start = skip_spaces(parser);
    const struct expression *left = parse_operand(parser);
    for (const struct infix *infix; left && (infix = take_infix(parser, least));) {
        const struct expression *right = parse(parser, infix->level + 1);
        left = right ? join(parser, start, infix, left, right) : NULL;
    }
    parser->depth--;
    return left;
}

const struct expression *expression_compile(const char *text, expression_resolver *resolve,
                                            void *context, struct arena *arena,
                                            struct problem *problem)
{
    text = must(arena_string(arena, slice_of(text)));
    struct parser parser = {text, text, 0, resolve, context, arena, problem, NULL};
    const struct expression *root = parse(&parser, LEVEL_OR);
    if (!root || !*skip_spaces(&parser))
        return as_condition(&parser, root);
    if (*parser.at == '=')
        return refuse(&parser, parser.at, "the comparisons are ==, !=, <, <=, > and >=");
    return refuse(&parser, parser.at, "expected an operator such as <, == or and, or the end");
}

const struct expression *expression_read(const char **at, expression_resolver *resolve,
                                         expression_call_reader *read_call, void *context,
                                         struct arena *arena, struct problem *problem)
{
    struct parser parser = {*at, *at, 0, resolve, context, arena, problem, read_call};
    const struct expression *root = parse(&parser, LEVEL_OR);
    *at = parser.at;
    return root;
}
