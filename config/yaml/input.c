#include "config/yaml/input.h"

#include "base/error.h"
#include "base/memory.h"

/* libyaml compares each of these directives with all those before it. */
enum { TAG_DIRECTIVE_LIMIT = 1000 };

#define NO_BREAK_SPACE "\xa0"
#define CURLY_QUOTE "\x93"

void yaml_input_open(struct yaml_input *input, const char *path, struct slice bytes)
{
    *input = (struct yaml_input){.path = path, .bytes = bytes.size ? bytes : SLICE("")};
    must(yaml_parser_initialize(&input->parser) ? input : NULL);
    yaml_parser_set_input_string(&input->parser, (const unsigned char *)input->bytes.data,
                                 bytes.size);
    /* libyaml goes by the byte order mark. With none, the first character, being ASCII, tells. */
    if (bytes.size >= 2 && !bytes.data[0] != !bytes.data[1])
        yaml_parser_set_encoding(&input->parser,
                                 bytes.data[0] ? YAML_UTF16LE_ENCODING : YAML_UTF16BE_ENCODING);
}

void yaml_input_close(struct yaml_input *input)
{
    yaml_parser_delete(&input->parser);
}

static struct position position_at(const struct yaml_input *input, yaml_mark_t mark)
{
    return (struct position){input->path, (unsigned)mark.line + 1, (unsigned)mark.column + 1};
}

static char outline_of(unsigned character)
{
    if (character == 0xa0)
        return *NO_BREAK_SPACE;
    if (character >= 0x2018 && character <= 0x201e)
        return *CURLY_QUOTE;
    return (char)(character == '\r' ? '\n' : character < 0x80 ? character : '?');
}

/* Takes a character, or half of a surrogate pair. What is not valid gives some other character. */
static unsigned take_character(struct slice *rest, yaml_encoding_t encoding)
{
    const unsigned char *bytes = (const unsigned char *)rest->data;
    bool big_endian = encoding == YAML_UTF16BE_ENCODING;
    unsigned character = *bytes;
    size_t size = 1;
    if (rest->size > 1 && (big_endian || encoding == YAML_UTF16LE_ENCODING)) {
        character = bytes[big_endian] | (unsigned)bytes[!big_endian] << 8;
        size = 2;
    } else if (character >= 0xc0) {
        character &= character < 0xe0 ? 0x1f : 0x0f;
        while (size < rest->size && (bytes[size] & 0xc0) == 0x80)
            character = character << 6 | (bytes[size++] & 0x3f);
    }
    *rest = slice_after(*rest, size);
    return character;
}

/* The first `size` bytes, with one byte for each column and a line feed for each line's end. */
static void write_outline(const struct yaml_input *input, size_t size, struct text *outline)
{
    unsigned previous = 0;
    for (struct slice rest = slice_first(input->bytes, size); rest.size > 0;) {
        unsigned character = take_character(&rest, input->parser.encoding);
        if (character != 0xfeff && (character != '\n' || previous != '\r'))
            text_add(outline, (struct slice){&(char){outline_of(character)}, 1});
        previous = character;
    }
}

static void explain_bad_bytes(const struct yaml_input *input, struct diagnostics *diagnostics)
{
    TEXT(outline);
    write_outline(input, input->parser.problem_offset, &outline);
    yaml_mark_t mark = {0};
    for (size_t i = 0; i < outline.size; i++) {
        bool ends_line = outline.data[i] == '\n';
        mark.line += ends_line;
        mark.column = ends_line ? 0 : mark.column + 1;
    }
    diagnostics_error(diagnostics, position_at(input, mark),
                      "%s; save the file as plain text in UTF-8", input->parser.problem);
}

static bool holds(struct slice line, const char *part)
{
    return line.size && memmem(line.data, line.size, part, strlen(part));
}

/* A guess at the cause, from the line in which the parser stopped. */
static const char *hint(struct slice line, size_t column)
{
    if (holds(slice_first(line, column + 1), "\t") && !holds(slice_first(line, column), ":"))
        return "; indent with spaces, not tabs";
    if (slice_starts_with(line, SLICE("```")))
        return "; remove the Markdown fence";
    if (holds(line, NO_BREAK_SPACE))
        return "; this line holds a no-break space (U+00A0): type a plain one";
    if (holds(line, CURLY_QUOTE))
        return "; this line holds a curly quote: type a straight one";
    if (holds(line, "${"))
        return "; inside [...] or {...}, a value with ${NAME} needs quotes";
    if (holds(line, "]:") || holds(line, "[:") || holds(line, "*.") || holds(line, " :"))
        return "; a value that starts with [, * or : may need quotes";
    return "";
}

static void explain_bad_syntax(const struct yaml_input *input, struct diagnostics *diagnostics)
{
    const yaml_parser_t *parser = &input->parser;
    TEXT(outline);
    write_outline(input, input->bytes.size, &outline);
    struct slice rest = text_slice(&outline), line = {0};
    struct slice above = line;
    for (size_t i = 0; i <= parser->problem_mark.line; i++) {
        above = line;
        line = slice_split(&rest, '\n');
    }
    /* A key with no plain space after it is noticed only on the next line. */
    const char *guess = hint(line, parser->problem_mark.column);
    if (!*guess && holds(above, ":" NO_BREAK_SPACE))
        guess = "; the line above holds a no-break space (U+00A0): type a plain one";

    TEXT(context);
    if (parser->context && parser->context_mark.line != parser->problem_mark.line)
        text_format(&context, " %s from line %zu", parser->context, parser->context_mark.line + 1);
    diagnostics_error(diagnostics, position_at(input, parser->problem_mark),
                      "not valid YAML: %s%.*s%s",
                      parser->problem ? parser->problem : "out of memory",
                      SLICE_FORMAT(text_slice(&context)), guess);
}

static int check_directives(const struct yaml_input *input, struct diagnostics *diagnostics)
{
    TEXT(outline);
    if (holds(input->bytes, "%"))
        write_outline(input, input->bytes.size, &outline);
    yaml_mark_t mark = {0};
    size_t count = 0;
    for (struct slice rest = text_slice(&outline); rest.size > 0; mark.line++) {
        count += slice_starts_with(slice_split(&rest, '\n'), SLICE("%TAG"));
        if (count > TAG_DIRECTIVE_LIMIT) {
            diagnostics_error(diagnostics, position_at(input, mark),
                              "more than %d lines start with %%TAG", TAG_DIRECTIVE_LIMIT);
            return -EINVAL;
        }
    }
    return 0;
}

int yaml_input_next(struct yaml_input *input, yaml_event_t *event, struct position *position,
                    struct diagnostics *diagnostics)
{
    if (yaml_parser_parse(&input->parser, event)) {
        *position = position_at(input, event->start_mark);
        return event->type == YAML_STREAM_START_EVENT ? check_directives(input, diagnostics) : 0;
    }
    if (input->parser.error == YAML_READER_ERROR)
        explain_bad_bytes(input, diagnostics);
    else
        explain_bad_syntax(input, diagnostics);
    return -EINVAL;
}
