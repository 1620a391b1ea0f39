/* placeholder = "{{" (simple | expression) ("|" ("raw" | "default(" operand ")"))* "}}"
 * simple      = generator "(" [operand ("," operand)*] ")" | operand
 * operand     = quoted text | number | name | "`" name "`"
 *
 * The simple form is tried first. Its names may hold spaces and signs, its quotes have no escapes,
 * and any word that starts with a digit stands for itself. */
#include "load/template/template_internal.h"

#include "base/memory.h"
#include "config/value/suggest.h"
#include "config/value/units.h"
#include "load/expr/expression.h"

#include <ctype.h>

enum { EXPONENT_LIMIT = 100, CALL_DEPTH_LIMIT = 8 };

static bool accept_text(struct template_parser *parser, const char *text)
{
    parser->at += strspn(parser->at, " \t\r\n");
    if (strncmp(parser->at, text, strlen(text)) != 0)
        return false;
    parser->at += strlen(text);
    return true;
}

static int expect(struct template_parser *parser, const char *text)
{
    if (accept_text(parser, text))
        return 0;
    return *parser->at ? REFUSE(parser, "expected %s before \"%.20s\"", text, parser->at)
                       : REFUSE(parser, "a placeholder is not closed: %s is missing", text);
}

/* It may have spaces inside, as the name of a column may. */
static const char *read_word(struct template_parser *parser)
{
    parser->at += strspn(parser->at, " \t\r\n");
    struct slice word = {parser->at, strcspn(parser->at, "(),|{}\r\n")};
    parser->at += word.size;
    return must(arena_string(parser->scope->arena, slice_trim(word)));
}

static int read_quoted(struct template_parser *parser, struct symbol *symbol)
{
    const char *end = strchr(parser->at, parser->at[-1]);
    if (!end)
        return REFUSE(parser, "a quote is not closed");
    *symbol = (struct symbol){SYMBOL_CONSTANT, .text = {parser->at, (size_t)(end - parser->at)},
                              .is_quoted = true};
    parser->at = end + 1;
    return 0;
}

static int read_operand(struct template_parser *parser, struct symbol *symbol)
{
    if (accept_text(parser, "\"") || accept_text(parser, "'"))
        return read_quoted(parser, symbol);
    if (accept_text(parser, "`")) {
        TRY(read_quoted(parser, symbol));
        const char *name = must(arena_string(parser->scope->arena, symbol->text));
        return symbol_table_find(parser->scope->symbols, name, symbol, parser->problem);
    }
    const char *word = read_word(parser);
    if (!*word)
        return REFUSE(parser, "a name or a value is missing; for literal braces, write {{'{{'}}");
    *symbol = (struct symbol){SYMBOL_CONSTANT, .text = slice_of(word)};
    if (isdigit((unsigned char)word[*word == '-']))
        return 0;
    return symbol_table_find(parser->scope->symbols, word, symbol, parser->problem);
}

static int read_constant(struct template_parser *parser, struct value *value)
{
    struct symbol symbol = {0};
    TRY(read_operand(parser, &symbol));
    if (symbol.kind != SYMBOL_CONSTANT)
        return REFUSE(parser, "an argument must be a number, quoted text or a param");
    *value = symbol_value(&symbol, NULL);
    return 0;
}

/* Moves an array that grew in a text to the arena. */
static void *keep_array(struct template_parser *parser, const struct text *items)
{
    struct slice kept = ARENA_JOIN(parser->scope->arena, text_slice(items));
    return must(items->failed ? NULL : (void *)kept.data);
}

static int read_constants(struct template_parser *parser, struct template_piece *piece)
{
    if (accept_text(parser, ")"))
        return 0;
    TEXT(arguments); /* an array of values */
    do {
        struct value argument;
        TRY(read_constant(parser, &argument));
        text_add(&arguments, (struct slice){(const char *)&argument, sizeof argument});
        piece->choices.count++;
    } while (accept_text(parser, ","));
    piece->choices.items = keep_array(parser, &arguments);
    return expect(parser, ")");
}

static int to_integer(struct template_parser *parser, enum template_piece_kind kind,
                      struct slice text, int64_t *integer)
{
    bool is_size = kind == PIECE_TEXT,
         is_negative = !is_size && slice_starts_with(text, SLICE("-"));
    uint64_t size;
    if (!is_size || size_parse(text, &size, parser->problem) < 0)
        TRY(count_parse(slice_after(text, is_negative), &size, parser->problem));
    if (size > (is_size ? TEMPLATE_TEXT_LIMIT : INT64_MAX))
        return REFUSE(parser, "%.*s is too large: the most is %s", SLICE_FORMAT(text),
                      is_size ? size_format(TEMPLATE_TEXT_LIMIT).text : "2^63 - 1");
    *integer = is_negative ? -(int64_t)size : (int64_t)size;
    return 0;
}

static int prepare_range(struct template_parser *parser, struct template_piece *piece)
{
    const struct value *arguments = piece->choices.items;
    int64_t most = 0;
    TRY(to_integer(parser, piece->kind, arguments[0].text, &piece->least));
    TRY(to_integer(parser, piece->kind, arguments[piece->choices.count > 1].text, &most));
    if (most < piece->least)
        return REFUSE(parser, "the range from %.*s to %.*s is empty",
                      SLICE_FORMAT(arguments[0].text), SLICE_FORMAT(arguments[1].text));
    piece->span = (uint64_t)most - (uint64_t)piece->least;

    double exponent = 1;
    if (piece->choices.count > 2)
        TRY(number_parse(arguments[2].text, &exponent, parser->problem));
    piece->zipf = zipf_prepare(piece->span, exponent);
    return exponent > EXPONENT_LIMIT ? REFUSE(parser, "the exponent is above %d", EXPONENT_LIMIT)
                                     : 0;
}

/* The functions that make random values. Their arguments are constants. */
static const struct generator {
    const char *name, *usage;
    size_t least, most; /* arguments */
    enum template_piece_kind kind;
    bool has_range;
} generators[] = {
    {"uniform", "uniform(LEAST, MOST)", 2, 2, PIECE_UNIFORM, true},
    {"zipf", "zipf(LEAST, MOST[, EXPONENT])", 2, 3, PIECE_ZIPF, true},
    {"choice", "choice(VALUE, ...)", 1, SIZE_MAX, PIECE_CHOICE, false},
    {"uuid", "uuid()", 0, 0, PIECE_UUID, false},
    {"text", "text(SIZE[, MOST])", 1, 2, PIECE_TEXT, true},
};

static int read_generator(struct template_parser *parser, const struct generator *generator,
                          struct template_piece *piece)
{
    piece->kind = generator->kind;
    piece->salt = random_next(&parser->scope->places);
    TRY(read_constants(parser, piece));
    if (piece->choices.count < generator->least || piece->choices.count > generator->most)
        return REFUSE(parser, "%s is written %s", generator->name, generator->usage);
    return generator->has_range && piece->choices.items ? prepare_range(parser, piece) : 0;
}

static const struct generator *generator_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(generators); i++)
        if (strcmp(name, generators[i].name) == 0)
            return &generators[i];
    return NULL;
}

static const struct template_function *function_named(const char *name)
{
    const struct template_function *function = template_functions;
    while (function->name && strcmp(name, function->name) != 0)
        function++;
    return function->name ? function : NULL;
}

static int refuse_function(struct template_parser *parser, const char *name)
{
    struct suggestion suggestion = {.word = name};
    TEXT(valid);
    for (size_t i = 0; i < COUNT_OF(generators); i++) {
        suggestion_offer(&suggestion, generators[i].name);
        text_format(&valid, "%s%s", i ? ", " : "", generators[i].name);
    }
    for (const struct template_function *function = template_functions; function->name;
         function++) {
        suggestion_offer(&suggestion, function->name);
        text_format(&valid, ", %s", function->name);
    }
    if (suggestion.best)
        return REFUSE(parser, "unknown function \"%.80s\"; did you mean \"%s\"?", name,
                      suggestion.best);
    return REFUSE(parser, "unknown function \"%.80s\"; there are %s", name, valid.data);
}

static int read_simple(struct template_parser *parser, struct template_piece *piece)
{
    struct template_parser ahead = *parser;
    const char *word = read_word(&ahead);
    if (strspn(word, "\"'`") || !accept_text(&ahead, "(")) {
        piece->kind = PIECE_SYMBOL;
        return read_operand(parser, &piece->symbol);
    }
    *parser = ahead;
    const struct generator *generator = generator_named(word);
    return generator ? read_generator(parser, generator, piece) : refuse_function(parser, word);
}

/* The names and calls of one expression. */
struct operand_list {
    struct template_parser *parser;
    struct text pieces; /* an array */
    unsigned count;
    struct problem unknown;
};

static unsigned add_operand(struct operand_list *list, const struct template_piece *piece)
{
    text_add(&list->pieces, (struct slice){(const char *)piece, sizeof *piece});
    return list->count++;
}

static bool resolve(void *context, struct expression_name *name)
{
    struct operand_list *list = context;
    const struct symbol_table *symbols = list->parser->scope->symbols;
    struct template_piece piece = {.kind = PIECE_SYMBOL};
    if (strcmp(name->text, "now") == 0 && !symbol_table_has(symbols, name->text, &piece.symbol))
        piece = (struct template_piece){PIECE_FUNCTION, .function = function_named(name->text)};
    else if (symbol_table_find(symbols, name->text, &piece.symbol, &list->unknown) < 0)
        return false;
    name->slot = add_operand(list, &piece);
    return true;
}

static int read_expression(struct template_parser *parser, struct template_piece *piece);

static int check_word(struct template_parser *parser, const struct template_piece *call)
{
    const struct template_function *function = call->function;
    if (!function->words || call->operands.count <= function->word_index)
        return 0;
    const struct template_piece *argument = &call->operands.items[function->word_index];
    struct value word = {0};
    bool is_constant = argument->kind == PIECE_SYMBOL
                           ? argument->symbol.kind == SYMBOL_CONSTANT
                           : argument->kind == PIECE_EXPRESSION && !argument->operands.count;
    if (is_constant)
        IGNORE(piece_evaluate(argument, &(struct rendering){.arena = parser->scope->arena}, &word));
    TEXT(valid);
    for (const char *const *known = function->words; *known; known++) {
        if (slice_equals(word.text, slice_of(*known)))
            return 0;
        text_format(&valid, "%s'%s'", valid.size ? ", " : "", *known);
    }
    return REFUSE(parser, "argument %zu of %s must be one of %s", function->word_index + 1,
                  function->usage, valid.data);
}

static int read_arguments(struct template_parser *parser, struct template_piece *call)
{
    if (accept_text(parser, ")"))
        return 0;
    TEXT(arguments); /* an array of pieces */
    do {
        struct template_piece argument = {0};
        TRY(read_expression(parser, &argument));
        text_add(&arguments, (struct slice){(const char *)&argument, sizeof argument});
        call->operands.count++;
    } while (accept_text(parser, ","));
    call->operands.items = keep_array(parser, &arguments);
    return expect(parser, ")");
}

static int read_call(struct template_parser *parser, const char *name, struct template_piece *call)
{
    const struct generator *generator = generator_named(name);
    if (generator)
        return read_generator(parser, generator, call);
    const struct template_function *function = function_named(name);
    if (!function)
        return refuse_function(parser, name);
    if (parser->depth > CALL_DEPTH_LIMIT)
        return REFUSE(parser, "functions nest more than %d deep", CALL_DEPTH_LIMIT);
    *call = (struct template_piece){PIECE_FUNCTION, .function = function};
    TRY(read_arguments(parser, call));
    if (call->operands.count < function->least || call->operands.count > function->most)
        return REFUSE(parser, "%s is written %s", function->name, function->usage);
    return check_word(parser, call);
}

static bool resolve_call(void *context, struct expression_name *function, const char **at)
{
    struct operand_list *list = context;
    struct template_parser inner = *list->parser;
    inner.at = *at;
    inner.depth++;
    struct template_piece call = {0};
    if (read_call(&inner, function->text, &call) < 0)
        return false;
    *at = inner.at;
    function->slot = add_operand(list, &call);
    return true;
}

/* A lone name or call becomes the piece itself, and so keeps its type. */
static int read_expression(struct template_parser *parser, struct template_piece *piece)
{
    struct operand_list list = {.parser = parser};
    const struct expression *expression = expression_read(&parser->at, resolve, resolve_call, &list,
                                                          parser->scope->arena, parser->problem);
    struct template_piece *operands = keep_array(parser, &list.pieces);
    text_release(&list.pieces);
    if (*list.unknown.text)
        *parser->problem = list.unknown;
    if (!expression)
        return -EINVAL;
    *piece = expression_is_lone_slot(expression)
                 ? *operands
                 : (struct template_piece){PIECE_EXPRESSION, .expression = expression,
                                           .operands = {operands, list.count}};
    return 0;
}

static bool is_at_end_of_value(struct template_parser parser)
{
    return accept_text(&parser, "}}") || (accept_text(&parser, "|") && *parser.at != '|');
}

/* Of two readings that both fail, this says whose reason to give. */
static bool is_meant_as_expression(struct template_parser parser)
{
    const char *word = read_word(&parser);
    if (accept_text(&parser, "("))
        return !generator_named(word);
    return !strspn(word, "\"'`") && (strpbrk(word, "+*/<>=") || strstr(word, " - "));
}

static void warn_of_arithmetic(struct template_parser parser)
{
    const char *word = read_word(&parser);
    if (isdigit((unsigned char)word[*word == '-']) &&
        (strpbrk(word, "+*") || strstr(word, " - ") || strstr(word, " / ")))
        problem_set(parser.problem, 0,
                    "{{%.60s}} starts with a digit, so it is sent as it is written; to calculate, "
                    "write {{(%.60s)}}",
                    word, word);
}

static int read_value(struct template_parser *parser, struct template_piece *piece)
{
    struct template_parser start = *parser;
    struct problem reason, other_reason;
    struct random places = parser->scope->places;
    struct template_parser simple = {start.at, start.scope, .problem = &reason};
    int simple_result = read_simple(&simple, piece);
    if (simple_result == 0 && is_at_end_of_value(simple)) {
        parser->at = simple.at;
        warn_of_arithmetic(start);
        return 0;
    }
    parser->scope->places = places;
    struct template_parser other = {start.at, start.scope, .problem = &other_reason};
    int result = read_expression(&other, piece);
    bool is_whole = result == 0 && is_at_end_of_value(other);
    if (!is_whole && simple_result < 0 && !is_meant_as_expression(start))
        return REFUSE(parser, "%s", reason.text);
    parser->at = other.at;
    return result < 0 ? REFUSE(parser, "%s", other_reason.text) : 0;
}

static bool may_be_missing(const struct template_piece *piece)
{
    if (piece->kind == PIECE_SYMBOL)
        return piece->symbol.kind == SYMBOL_CAPTURE || piece->symbol.kind == SYMBOL_COLUMN;
    return piece->kind == PIECE_EXPRESSION || piece->kind == PIECE_FUNCTION;
}

static int read_filter(struct template_parser *parser, struct template_piece *piece)
{
    const char *name = read_word(parser);
    if (strcmp(name, "raw") == 0) {
        piece->escaping = piece->escaping == ESCAPE_HEADER || piece->escaping == ESCAPE_PART_NAME
                              ? piece->escaping
                          : piece->escaping == ESCAPE_URL || piece->escaping == ESCAPE_TARGET
                              ? ESCAPE_TARGET
                              : ESCAPE_NOTHING;
        return 0;
    }
    if (strcmp(name, "default") != 0)
        return REFUSE(parser, "unknown filter \"%.80s\"; there are raw and default(VALUE)", name);
    if (!may_be_missing(piece))
        return REFUSE(parser,
                      "default has no effect here: only a capture or a column can be missing");
    TRY(expect(parser, "("));
    TRY(read_constant(parser, &piece->value));
    return expect(parser, ")");
}

int placeholder_read(struct template_parser *parser, struct template_piece *piece)
{
    struct template_piece read = {0};
    TRY(read_value(parser, &read));
    read.escaping = piece->escaping;
    read.starts_path = piece->starts_path;
    *piece = read;
    while (accept_text(parser, "|"))
        TRY(read_filter(parser, piece));
    return expect(parser, "}}");
}
