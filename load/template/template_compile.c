/* Splits a template into pieces, notes what they read, and works out those that never change. */
#include "load/template/template_internal.h"

#include "base/memory.h"
#include "config/value/units.h"

struct compiler {
    struct template_parser parser;
    struct template *template;
    enum escaping escaping;
    size_t constant_size; /* of the text so far, with its params filled in */
    bool in_quotes;       /* of JSON */
};

static void add_use(const struct symbol_use **list, size_t index, struct arena *arena)
{
    struct symbol_use *use = must(arena_allocate(arena, sizeof *use));
    *use = (struct symbol_use){index, *list};
    *list = use;
}

void template_scope_use_capture(struct template_scope *scope, const struct symbol *capture,
                                enum capture_need need)
{
    for (const struct symbol_use *bound = scope->bound; bound; bound = bound->next)
        if (bound->index == capture->index)
            return;
    scope->looks_back |= capture->is_from_let;
    if (need == CAPTURE_IS_OPTIONAL || scope->is_needed[capture->index])
        return;
    add_use(&scope->needs, capture->index, scope->arena);
    scope->is_needed[capture->index] = true;
}

void template_scope_use_table(struct template_scope *scope, const struct symbol *column)
{
    if (!scope->tables || scope->tables->index != column->table_index)
        add_use(&scope->tables, column->table_index, scope->arena);
}

static int note_symbol(struct compiler *compiler, struct template_piece *piece,
                       enum capture_need need)
{
    struct template_scope *scope = compiler->parser.scope;
    const struct symbol *symbol = &piece->symbol;
    if (symbol->kind == SYMBOL_CAPTURE) {
        if (scope->outlives_user)
            return REFUSE(&compiler->parser,
                          "a daemon outlives its stanza, so its verify cannot use a capture");
        template_scope_use_capture(scope, symbol, need);
    } else if (symbol->kind == SYMBOL_COLUMN) {
        if (scope->outlives_user &&
            scope->symbols->tables.items[symbol->table_index].order == ROWS_UNIQUE)
            return REFUSE(&compiler->parser,
                          "a daemon outlives its stanza, so its verify cannot use a unique row");
        template_scope_use_table(scope, symbol);
        if (need == CAPTURE_IS_NEEDED)
            piece->value = (struct value){.text = SLICE("")};
    }
    return 0;
}

/* Tells the scope what the piece and its operands read. */
static int note_uses(struct compiler *compiler, struct template_piece *piece,
                     enum capture_need need)
{
    compiler->template->is_random |= piece->kind >= PIECE_UNIFORM;
    if (piece->value.text.data)
        need = CAPTURE_IS_OPTIONAL;
    if (piece->kind == PIECE_SYMBOL)
        return note_symbol(compiler, piece, need);
    bool is_default = piece->kind == PIECE_FUNCTION && !piece->function->apply;
    for (size_t i = 0; i < piece->operands.count; i++)
        TRY(note_uses(compiler, &piece->operands.items[i],
                      is_default && i == 0 ? CAPTURE_IS_OPTIONAL : need));
    return 0;
}

static bool varies(const struct template_piece *piece)
{
    if (piece->kind == PIECE_SYMBOL)
        return piece->symbol.kind != SYMBOL_CONSTANT;
    for (size_t i = 0; i < piece->operands.count; i++)
        if (varies(&piece->operands.items[i]))
            return true;
    return piece->kind >= PIECE_UNIFORM || (piece->function && piece->function->reads_clock);
}

static int escape_now(struct compiler *compiler, const struct template_piece *piece,
                      struct value *value)
{
    struct template_parser *parser = &compiler->parser;
    if ((compiler->constant_size += value->text.size) > TEMPLATE_TEXT_LIMIT)
        return REFUSE(parser, "with its params filled in, this is larger than %s",
                      size_format(TEMPLATE_TEXT_LIMIT).text);
    if (piece_escape(piece, parser->scope->arena, value) < 0)
        return REFUSE(parser, "a value for a header holds a line break or a control character");
    return 0;
}

static int make_literal(struct compiler *compiler, struct template_piece *piece)
{
    struct value value;
    if (piece_evaluate(piece, &(struct rendering){.arena = compiler->parser.scope->arena}, &value) <
        0)
        return REFUSE(&compiler->parser, TEMPLATE_HAS_NO_VALUE);
    TRY(escape_now(compiler, piece, &value));
    *piece = (struct template_piece){PIECE_LITERAL, .value = value};
    return 0;
}

/* A null in a table is as an empty cell, except where JSON takes a value. */
static bool keeps_null(const struct compiler *compiler, const struct template_piece *piece)
{
    if (piece->kind != PIECE_SYMBOL || piece->symbol.kind != SYMBOL_COLUMN ||
        piece->value.text.data)
        return false;
    if (compiler->escaping == ESCAPE_JSON || compiler->escaping == ESCAPE_JSON_VALUE)
        return !compiler->in_quotes;
    return compiler->parser.scope->is_json_value;
}

static int read_placeholder(struct compiler *compiler, struct template_piece *piece)
{
    struct template_parser *parser = &compiler->parser;
    parser->at += strlen("{{");
    TRY(placeholder_read(parser, piece));
    if (piece->escaping == ESCAPE_JSON_VALUE && (compiler->in_quotes || *parser->at))
        piece->escaping = ESCAPE_JSON;
    compiler->in_quotes |= compiler->escaping == ESCAPE_JSON_VALUE && *parser->at;

    if (keeps_null(compiler, piece))
        piece->value = (struct value){SLICE("null"), .is_json = true};
    TRY(note_uses(compiler, piece, CAPTURE_IS_NEEDED));
    for (size_t i = 0; piece->kind == PIECE_CHOICE && i < piece->choices.count; i++)
        TRY(escape_now(compiler, piece, &piece->choices.items[i]));
    return varies(piece) ? 0 : make_literal(compiler, piece);
}

/* Of a run of braces, the last two open the placeholder. */
static const char *end_of_literal(const char *text)
{
    const char *braces = strstr(text, "{{");
    return braces ? braces + strspn(braces, "{") - 2 : text + strlen(text);
}

static void follow_quotes(struct compiler *compiler, struct slice json)
{
    for (size_t i = 0; i < json.size; i += 1 + (json.data[i] == '\\'))
        compiler->in_quotes ^= json.data[i] == '"';
}

static enum escaping escaping_of_literals(enum escaping escaping)
{
    switch (escaping) {
    case ESCAPE_URL:
        return ESCAPE_TARGET;
    case ESCAPE_JSON_VALUE:
        return ESCAPE_JSON;
    case ESCAPE_FORM_FIELD:
    case ESCAPE_PART_NAME:
        return escaping;
    default:
        return ESCAPE_NOTHING;
    }
}

static int read_piece(struct compiler *compiler, struct template_piece *piece)
{
    const char *at = compiler->parser.at;
    struct slice literal = {at, (size_t)(end_of_literal(at) - at)};
    if (!literal.size)
        return read_placeholder(compiler, piece);
    compiler->parser.at += literal.size;
    if (compiler->escaping == ESCAPE_JSON_VALUE)
        compiler->in_quotes = true;
    else
        follow_quotes(compiler, literal);
    piece->value = value_of_plain(literal);
    piece->escaping = escaping_of_literals(compiler->escaping);
    return piece->escaping == ESCAPE_NOTHING ? 0 : escape_now(compiler, piece, &piece->value);
}

static struct template *create(size_t most_pieces, struct arena *arena)
{
    struct template *template = must(arena_array(arena, 1, sizeof *template));
    template->pieces.items = must(arena_array(arena, most_pieces, sizeof(struct template_piece)));
    return template;
}

const struct template *template_compile(const char *text, enum escaping escaping,
                                        struct template_scope *scope, struct problem *problem)
{
    size_t most = 1;
    for (const char *at = text; (at = strstr(at, "{{")); at += 2)
        most += 2;
    struct template *template = create(most, scope->arena);
    struct compiler compiler = {{text, scope, .problem = problem}, template, .escaping = escaping};
    *problem->text = '\0';
    while (*compiler.parser.at) {
        struct template_piece *piece = &template->pieces.items[template->pieces.count++];
        piece->escaping = escaping;
        piece->starts_path = escaping == ESCAPE_URL && compiler.parser.at == text;
        if (read_piece(&compiler, piece) < 0)
            return NULL;
        template->varies |= piece->kind != PIECE_LITERAL;
    }
    if (escaping != ESCAPE_JSON_VALUE || (*text && !compiler.in_quotes))
        return template;
    const struct template *quote = template_of_literal(SLICE("\""), scope->arena);
    return template_join((const struct template *[]){quote, template, quote}, 3, scope->arena);
}

const struct template *template_of_literal(struct slice text, struct arena *arena)
{
    struct template *template = create(1, arena);
    template->pieces.items[template->pieces.count++].value.text = text;
    return template;
}

const struct template *template_join(const struct template *const *parts, size_t count,
                                     struct arena *arena)
{
    size_t most = 0;
    for (size_t i = 0; i < count; i++)
        most += parts[i]->pieces.count;
    struct template *whole = create(most, arena);
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < parts[i]->pieces.count; j++)
            whole->pieces.items[whole->pieces.count++] = parts[i]->pieces.items[j];
        whole->varies |= parts[i]->varies;
        whole->is_random |= parts[i]->is_random;
    }
    return whole;
}
