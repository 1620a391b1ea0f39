/* placeholder = "{{" (call | operand) ("|" ("raw" | "default(" operand ")"))* "}}"
 * call        = word "(" [operand ("," operand)*] ")"
 * operand     = quoted text | number | name | "`" name "`" */
#include "load/template/template.h"

#include "base/memory.h"
#include "config/value/suggest.h"
#include "config/value/units.h"

#include <ctype.h>

enum { TEXT_LIMIT = 64 << 20, EXPONENT_LIMIT = 100 };

struct parser {
    const char *at;
    enum escaping escaping;
    struct template_scope *scope;
    struct problem *problem;
    size_t constant_size; /* of the text so far, with its params filled in */
    bool in_quotes;       /* of JSON */
};

#define REFUSE(parser, ...) problem_set((parser)->problem, -EINVAL, __VA_ARGS__)

static bool accept_text(struct parser *parser, const char *text)
{
    parser->at += strspn(parser->at, " \t\r\n");
    if (strncmp(parser->at, text, strlen(text)) != 0)
        return false;
    parser->at += strlen(text);
    return true;
}

static int expect(struct parser *parser, const char *text)
{
    if (accept_text(parser, text))
        return 0;
    return *parser->at ? REFUSE(parser, "expected %s before \"%.20s\"", text, parser->at)
                       : REFUSE(parser, "a placeholder is not closed: %s is missing", text);
}

/* It may have spaces inside, as the name of a column may. */
static const char *read_word(struct parser *parser)
{
    parser->at += strspn(parser->at, " \t\r\n");
    struct slice word = {parser->at, strcspn(parser->at, "(),|{}\r\n")};
    parser->at += word.size;
    return must(arena_string(parser->scope->arena, slice_trim(word)));
}

static int read_quoted(struct parser *parser, struct symbol *symbol)
{
    const char *end = strchr(parser->at, parser->at[-1]);
    if (!end)
        return REFUSE(parser, "a quote is not closed");
    *symbol = (struct symbol){SYMBOL_CONSTANT, .text = {parser->at, (size_t)(end - parser->at)}};
    parser->at = end + 1;
    return 0;
}

static int read_operand(struct parser *parser, struct symbol *symbol)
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

static int read_constant(struct parser *parser, struct slice *text)
{
    struct symbol symbol = {0};
    TRY(read_operand(parser, &symbol));
    *text = symbol.text;
    return symbol.kind == SYMBOL_CONSTANT
               ? 0
               : REFUSE(parser, "an argument must be a number, quoted text or a param");
}

static int read_arguments(struct parser *parser, struct template_piece *piece)
{
    if (accept_text(parser, ")"))
        return 0;
    TEXT(arguments); /* an array of slices */
    do {
        struct slice argument;
        TRY(read_constant(parser, &argument));
        text_add(&arguments, (struct slice){(const char *)&argument, sizeof argument});
    } while (accept_text(parser, ","));
    piece->choices.items =
        must(arguments.failed ? NULL : arena_allocate(parser->scope->arena, arguments.size));
    memcpy(piece->choices.items, arguments.data, arguments.size);
    piece->choices.count = arguments.size / sizeof(struct slice);
    return expect(parser, ")");
}

static int to_integer(struct parser *parser, enum template_piece_kind kind, struct slice text,
                      int64_t *integer)
{
    bool is_size = kind == PIECE_TEXT,
         is_negative = !is_size && slice_starts_with(text, SLICE("-"));
    uint64_t size;
    if (!is_size || size_parse(text, &size, parser->problem) < 0)
        TRY(count_parse(slice_after(text, is_negative), &size, parser->problem));
    if (size > (is_size ? TEXT_LIMIT : INT64_MAX))
        return REFUSE(parser, "%.*s is too large: the most is %s", SLICE_FORMAT(text),
                      is_size ? size_format(TEXT_LIMIT).text : "2^63 - 1");
    *integer = is_negative ? -(int64_t)size : (int64_t)size;
    return 0;
}

static int prepare_range(struct parser *parser, struct template_piece *piece)
{
    const struct slice *arguments = piece->choices.items;
    int64_t most = 0;
    TRY(to_integer(parser, piece->kind, arguments[0], &piece->least));
    TRY(to_integer(parser, piece->kind, arguments[piece->choices.count > 1], &most));
    if (most < piece->least)
        return REFUSE(parser, "the range from %.*s to %.*s is empty", SLICE_FORMAT(arguments[0]),
                      SLICE_FORMAT(arguments[1]));
    piece->span = (uint64_t)most - (uint64_t)piece->least;

    double exponent = 1;
    if (piece->choices.count > 2)
        TRY(number_parse(arguments[2], &exponent, parser->problem));
    piece->zipf = zipf_prepare(piece->span, exponent);
    return exponent > EXPONENT_LIMIT ? REFUSE(parser, "the exponent is above %d", EXPONENT_LIMIT)
                                     : 0;
}

static const struct function {
    const char *name, *usage;
    size_t least, most; /* arguments */
    enum template_piece_kind kind;
    bool has_range;
} functions[] = {
    {"uniform", "uniform(LEAST, MOST)", 2, 2, PIECE_UNIFORM, true},
    {"zipf", "zipf(LEAST, MOST[, EXPONENT])", 2, 3, PIECE_ZIPF, true},
    {"choice", "choice(VALUE, ...)", 1, SIZE_MAX, PIECE_CHOICE, false},
    {"uuid", "uuid()", 0, 0, PIECE_UUID, false},
    {"text", "text(SIZE[, MOST])", 1, 2, PIECE_TEXT, true},
};

static int read_call(struct parser *parser, const struct function *function,
                     struct template_piece *piece)
{
    piece->kind = function->kind;
    piece->salt = random_next(&parser->scope->places);
    TRY(read_arguments(parser, piece));
    if (piece->choices.count < function->least || piece->choices.count > function->most)
        return REFUSE(parser, "%s is written %s", function->name, function->usage);
    return function->has_range ? prepare_range(parser, piece) : 0;
}

static int refuse_function(struct parser *parser, const char *name)
{
    struct suggestion suggestion = {.word = name};
    TEXT(valid);
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        suggestion_offer(&suggestion, functions[i].name);
        text_format(&valid, "%s%s", i ? ", " : "", functions[i].name);
    }
    if (suggestion.best)
        return REFUSE(parser, "unknown function \"%.80s\"; did you mean \"%s\"?", name,
                      suggestion.best);
    return REFUSE(parser, "unknown function \"%.80s\"; there are %s", name, valid.data);
}

static int read_value(struct parser *parser, struct template_piece *piece)
{
    struct parser ahead = *parser;
    const char *word = read_word(&ahead);
    if (strspn(word, "\"'`") || !accept_text(&ahead, "(")) {
        piece->kind = PIECE_SYMBOL;
        return read_operand(parser, &piece->symbol);
    }
    *parser = ahead;
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (strcmp(word, functions[i].name) == 0)
            return read_call(parser, &functions[i], piece);
    return refuse_function(parser, word);
}

static int read_filter(struct parser *parser, struct template_piece *piece)
{
    const char *name = read_word(parser);
    if (strcmp(name, "raw") == 0) {
        piece->escaping = piece->escaping == ESCAPE_HEADER ? ESCAPE_HEADER
                          : piece->escaping == ESCAPE_URL || piece->escaping == ESCAPE_TARGET
                              ? ESCAPE_TARGET
                              : ESCAPE_NOTHING;
        return 0;
    }
    if (strcmp(name, "default") != 0)
        return REFUSE(parser, "unknown filter \"%.80s\"; there are raw and default(VALUE)", name);
    if (piece->kind != PIECE_SYMBOL ||
        (piece->symbol.kind != SYMBOL_CAPTURE && piece->symbol.kind != SYMBOL_COLUMN))
        return REFUSE(parser,
                      "default has no effect here: only a capture or a column can be missing");
    TRY(expect(parser, "("));
    TRY(read_constant(parser, &piece->text));
    return expect(parser, ")");
}

static int escape_now(struct parser *parser, const struct template_piece *piece, struct slice *text)
{
    if ((parser->constant_size += text->size) > TEXT_LIMIT)
        return REFUSE(parser, "with its params filled in, this is larger than %s",
                      size_format(TEXT_LIMIT).text);
    if (piece_escape(piece, parser->scope->arena, text) < 0)
        return REFUSE(parser, "a value for a header holds a line break or a control character");
    return 0;
}

static void add_use(const struct symbol_use **list, size_t index, struct arena *arena)
{
    struct symbol_use *use = must(arena_allocate(arena, sizeof *use));
    *use = (struct symbol_use){index, *list};
    *list = use;
}

static void add_need(struct template_scope *scope, size_t index)
{
    if (!scope->is_needed[index])
        add_use(&scope->needs, index, scope->arena);
    scope->is_needed[index] = true;
}

void template_scope_use_table(struct template_scope *scope, const struct symbol *column)
{
    if (!scope->tables || scope->tables->index != column->table_index)
        add_use(&scope->tables, column->table_index, scope->arena);
}

/* A null in a table is as an empty cell, except where JSON takes a value. */
static struct slice text_for_null(const struct parser *parser)
{
    bool is_value =
        parser->escaping == ESCAPE_JSON ? !parser->in_quotes : parser->scope->is_json_value;
    return is_value ? SLICE("null") : SLICE("");
}

static int read_placeholder(struct parser *parser, struct template_piece *piece)
{
    TRY(read_value(parser, piece));
    while (accept_text(parser, "|"))
        TRY(read_filter(parser, piece));
    TRY(expect(parser, "}}"));

    for (size_t i = 0; piece->kind == PIECE_CHOICE && i < piece->choices.count; i++)
        TRY(escape_now(parser, piece, &piece->choices.items[i]));
    if (piece->kind != PIECE_SYMBOL)
        return 0;
    if (piece->symbol.kind == SYMBOL_CAPTURE && parser->scope->outlives_user)
        return REFUSE(parser, "a daemon outlives its stanza, so its verify cannot use a capture");
    if (piece->symbol.kind == SYMBOL_CAPTURE && !piece->text.data)
        add_need(parser->scope, piece->symbol.index);
    if (piece->symbol.kind == SYMBOL_COLUMN)
        template_scope_use_table(parser->scope, &piece->symbol);
    if (piece->symbol.kind == SYMBOL_COLUMN && !piece->text.data)
        piece->text = text_for_null(parser);
    if (piece->symbol.kind != SYMBOL_CONSTANT)
        return 0;
    piece->kind = PIECE_LITERAL;
    piece->text = piece->symbol.text;
    return escape_now(parser, piece, &piece->text);
}

/* Of a run of braces, the last two open the placeholder. */
static const char *end_of_literal(const char *text)
{
    const char *braces = strstr(text, "{{");
    return braces ? braces + strspn(braces, "{") - 2 : text + strlen(text);
}

static void follow_quotes(struct parser *parser, struct slice json)
{
    for (size_t i = 0; i < json.size; i += 1 + (json.data[i] == '\\'))
        parser->in_quotes ^= json.data[i] == '"';
}

static int read_piece(struct parser *parser, struct template_piece *piece)
{
    piece->text = (struct slice){parser->at, (size_t)(end_of_literal(parser->at) - parser->at)};
    if (!piece->text.size) {
        piece->text.data = NULL;
        parser->at += strlen("{{");
        return read_placeholder(parser, piece);
    }
    parser->at += piece->text.size;
    follow_quotes(parser, piece->text);
    if (piece->escaping != ESCAPE_URL)
        return 0;
    piece->escaping = ESCAPE_TARGET;
    return escape_now(parser, piece, &piece->text);
}

const struct template *template_compile(const char *text, enum escaping escaping,
                                        struct template_scope *scope, struct problem *problem)
{
    size_t most = 1;
    for (const char *at = text; (at = strstr(at, "{{")); at += 2)
        most += 2;
    struct template *template = must(arena_array(scope->arena, 1, sizeof *template));
    template->pieces.items = must(arena_array(scope->arena, most, sizeof(struct template_piece)));
    for (struct parser parser = {text, escaping, scope, .problem = problem}; *parser.at;) {
        struct template_piece *piece = &template->pieces.items[template->pieces.count++];
        piece->escaping = escaping;
        piece->starts_path = escaping == ESCAPE_URL && parser.at == text;
        if (read_piece(&parser, piece) < 0)
            return NULL;
        template->varies |= piece->kind != PIECE_LITERAL;
        template->is_random |= piece->kind != PIECE_LITERAL && piece->kind != PIECE_SYMBOL;
    }
    return template;
}

const struct template *template_of_literal(struct slice text, struct arena *arena)
{
    struct template *template = must(arena_array(arena, 1, sizeof *template));
    template->pieces.items = must(arena_array(arena, 1, sizeof(struct template_piece)));
    template->pieces.items[template->pieces.count++] =
        (struct template_piece){PIECE_LITERAL, .text = text};
    return template;
}
