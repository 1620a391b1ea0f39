#include "config/yaml_input.h"

#include "base/error.h"
#include "base/memory.h"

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

/* The first `size` bytes, with one byte for each character: itself in ASCII, and otherwise "?". */
static void write_outline(const struct yaml_input *input, size_t size, struct text *outline)
{
    const unsigned char *bytes = (const unsigned char *)input->bytes.data;
    bool big_endian = input->parser.encoding == YAML_UTF16BE_ENCODING;
    size_t width = big_endian || input->parser.encoding == YAML_UTF16LE_ENCODING ? 2 : 1;
    for (size_t at = 0; at + width <= MIN(size, input->bytes.size); at += width) {
        unsigned unit = bytes[at + big_endian];
        if (width == 2)
            unit |= (unsigned)bytes[at + !big_endian] << 8;
        bool continues = width == 1 && (unit & 0xc0) == 0x80;
        if (!continues)
            text_add(outline, (struct slice){&(char){(char)(unit < 0x80 ? unit : '?')}, 1});
    }
}

static void explain_bad_bytes(const struct yaml_input *input, struct mistakes *mistakes)
{
    TEXT(outline);
    write_outline(input, input->parser.problem_offset, &outline);
    yaml_mark_t mark = {0};
    for (size_t i = 0; i < outline.size; i++) {
        bool ends_line = outline.data[i] == '\n';
        mark.line += ends_line;
        mark.column = ends_line ? 0 : mark.column + 1;
    }
    mistakes_add(mistakes, position_at(input, mark), "%s; save the file as plain text in UTF-8",
                 input->parser.problem);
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
    if (holds(line, "${"))
        return "; inside [...] or {...}, a value with ${NAME} needs quotes";
    if (holds(line, "]:") || holds(line, "[:") || holds(line, "*.") || holds(line, " :"))
        return "; a value that starts with [, * or : may need quotes";
    return "";
}

static void explain_bad_syntax(const struct yaml_input *input, struct mistakes *mistakes)
{
    const yaml_parser_t *parser = &input->parser;
    TEXT(outline);
    write_outline(input, input->bytes.size, &outline);
    struct slice rest = text_slice(&outline), line = {0};
    for (size_t i = 0; i <= parser->problem_mark.line; i++)
        line = slice_split(&rest, '\n');

    TEXT(context);
    if (parser->context && parser->context_mark.line != parser->problem_mark.line)
        text_format(&context, " %s from line %zu", parser->context, parser->context_mark.line + 1);
    mistakes_add(mistakes, position_at(input, parser->problem_mark), "not valid YAML: %s%.*s%s",
                 parser->problem ? parser->problem : "out of memory",
                 SLICE_FORMAT(text_slice(&context)), hint(line, parser->problem_mark.column));
}

int yaml_input_next(struct yaml_input *input, yaml_event_t *event, struct position *position,
                    struct mistakes *mistakes)
{
    if (yaml_parser_parse(&input->parser, event)) {
        *position = position_at(input, event->start_mark);
        return 0;
    }
    if (input->parser.error == YAML_READER_ERROR)
        explain_bad_bytes(input, mistakes);
    else
        explain_bad_syntax(input, mistakes);
    return -EINVAL;
}
