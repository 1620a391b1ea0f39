#include "load/import/shell.h"

#include "base/memory.h"
#include "base/strings/span.h"
#include "base/strings/utf8.h"
#include "load/import/recording.h"

#include <ctype.h>

enum { END = -1 };

static int peek(const struct shell *shell)
{
    return shell->rest.size ? (unsigned char)*shell->rest.data : END;
}

static int take(struct shell *shell)
{
    int byte = peek(shell);
    shell->line += byte == '\n';
    shell->rest = slice_after(shell->rest, 1);
    return byte;
}

static bool accept(struct shell *shell, const char *text)
{
    if (!slice_starts_with(shell->rest, slice_of(text)))
        return false;
    while (*text++)
        take(shell);
    return true;
}

static bool is_one_of(int byte, const char *bytes)
{
    return byte > 0 && strchr(bytes, byte);
}

static void add_byte(struct text *word, int byte)
{
    text_add(word, (struct slice){&(char){(char)byte}, 1});
}

static void add_character(struct text *word, uint32_t code)
{
    static const int leads[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    add_byte(word, leads[more] | (int)(code >> 6 * more));
    while (more-- > 0)
        add_byte(word, 0x80 | (int)(code >> 6 * more & 0x3f));
}

static int refuse_open_quote(struct shell *shell, unsigned line, struct problem *problem)
{
    shell->line = line;
    return problem_set(problem, -EINVAL, "a quote is never closed");
}

static bool is_digit_of(int byte, int base)
{
    int value = byte == END ? -1 : ascii_hex_value((char)byte);
    return value >= 0 && value < base;
}

static uint32_t take_number(struct shell *shell, int base, int most_digits)
{
    uint32_t number = 0;
    while (most_digits-- > 0 && is_digit_of(peek(shell), base))
        number = number * (uint32_t)base + (uint32_t)ascii_hex_value((char)take(shell));
    return number;
}

/* Browsers escape the units of UTF-16, so a character may come as two surrogates. */
static uint32_t take_character(struct shell *shell, int most_digits)
{
    uint32_t code = take_number(shell, 16, most_digits);
    if (code >> 10 == 0xd800 >> 10 && accept(shell, "\\u"))
        code = 0x10000 + ((code & 0x3ff) << 10 | (take_number(shell, 16, 4) & 0x3ff));
    return code > 0x10ffff || code >> 11 == 0xd800 >> 11 ? 0xfffd : code;
}

static void read_escape(struct shell *shell, struct text *word)
{
    static const char letters[] = "abeEfnrtv\\'\"?", meanings[] = "\a\b\33\33\f\n\r\t\v\\'\"?";
    if (is_one_of(peek(shell), letters))
        add_byte(word, meanings[strchr(letters, take(shell)) - letters]);
    else if (is_digit_of(peek(shell), 8))
        add_byte(word, (int)take_number(shell, 8, 3));
    else if (accept(shell, "x"))
        add_byte(word, (int)take_number(shell, 16, 2));
    else if (is_one_of(peek(shell), "uU"))
        add_character(word, take_character(shell, take(shell) == 'u' ? 4 : 8));
    else
        add_byte(word, '\\');
}

static bool starts_expansion(const struct shell *shell, int byte)
{
    return byte == '`' || (byte == '$' && (isalpha(peek(shell)) || is_one_of(peek(shell), "_{(")));
}

static int refuse_expansion(struct problem *problem)
{
    return problem_set(problem, -EINVAL,
                       "only a shell can fill in a $variable or a `command`: write its value, or "
                       "put it in single quotes if it is text");
}

enum quoting { QUOTING_SINGLE, QUOTING_ANSI, QUOTING_DOUBLE };

static int read_quoted(struct shell *shell, enum quoting quoting, struct text *word,
                       struct problem *problem)
{
    unsigned line = shell->line;
    bool is_double = quoting == QUOTING_DOUBLE;
    for (int byte; (byte = take(shell)) != (is_double ? '"' : '\'');) {
        if (byte == END)
            return refuse_open_quote(shell, line, problem);
        if (is_double && starts_expansion(shell, byte))
            return refuse_expansion(problem);
        if (byte == '\\' && quoting == QUOTING_ANSI)
            read_escape(shell, word);
        else if (byte != '\\' || !is_double)
            add_byte(word, byte);
        else if (!accept(shell, "\n"))
            add_byte(word, is_one_of(peek(shell), "$`\"\\") ? take(shell) : byte);
    }
    return 0;
}

static int read_bash_word(struct shell *shell, struct text *word, struct problem *problem)
{
    while (shell->rest.size && !is_one_of(peek(shell), " \t\n;&|")) {
        int byte = take(shell);
        if (byte == '\'' || byte == '"')
            TRY(read_quoted(shell, byte == '"' ? QUOTING_DOUBLE : QUOTING_SINGLE, word, problem));
        else if (byte == '$' && accept(shell, "'"))
            TRY(read_quoted(shell, QUOTING_ANSI, word, problem));
        else if (starts_expansion(shell, byte))
            return refuse_expansion(problem);
        else if (byte != '\\')
            add_byte(word, byte);
        else if (shell->rest.size && !accept(shell, "\n"))
            add_byte(word, take(shell));
    }
    return 0;
}

/* A command is read twice on Windows: cmd takes out the carets, and then the program takes out
 * quotes and backslashes. Each has its own idea of what is in quotes. */
struct cmd_quotes {
    bool of_cmd, of_program;
};

/* The next byte that the program gets. */
static int take_from_cmd(struct shell *shell, struct cmd_quotes *quotes)
{
    if (!quotes->of_cmd && (accept(shell, "^\n") || accept(shell, "^")))
        return take(shell);
    quotes->of_cmd ^= peek(shell) == '"';
    return take(shell);
}

static bool is_next_from_cmd(struct shell shell, struct cmd_quotes quotes, const char *bytes)
{
    return is_one_of(take_from_cmd(&shell, &quotes), bytes);
}

static bool ends_cmd_word(const struct shell *shell, struct cmd_quotes quotes)
{
    return !quotes.of_program && (!shell->rest.size || is_one_of(peek(shell), "\n&|") ||
                                  is_next_from_cmd(*shell, quotes, " \t"));
}

/* Browsers double every backslash, though Windows halves only those before a quote. What the
 * browser sent had one. */
static int read_cmd_word(struct shell *shell, struct text *word, struct problem *problem)
{
    unsigned line = shell->line;
    for (struct cmd_quotes quotes = {0}; !ends_cmd_word(shell, quotes);) {
        if (!quotes.of_cmd && !shell->lossy_line && slice_starts_with(shell->rest, SLICE("^ ")))
            shell->lossy_line = shell->line;
        int byte = take_from_cmd(shell, &quotes);
        if (byte == END)
            return quotes.of_program ? refuse_open_quote(shell, line, problem) : 0;
        if ((byte == '\\' && is_next_from_cmd(*shell, quotes, "\\\"")) ||
            (byte == '"' && quotes.of_program && is_next_from_cmd(*shell, quotes, "\"")))
            add_byte(word, take_from_cmd(shell, &quotes));
        else if (byte == '"')
            quotes.of_program = !quotes.of_program;
        else
            add_byte(word, byte);
    }
    return 0;
}

/* Firefox and Safari write a character below 256 as \xNN, which is its Latin-1. A NUL shows that
 * the bytes are no text at all. */
static struct slice keep_word(struct slice bytes, struct arena *arena)
{
    TEXT(recoded);
    if (bytes.size > 0 && !is_workload_text(bytes) && !memchr(bytes.data, 0, bytes.size)) {
        for (size_t size; bytes.size; bytes = slice_after(bytes, size ?: 1)) {
            uint32_t code;
            size = utf8_decode(bytes, &code);
            add_character(&recoded, size ? code : (unsigned char)*bytes.data);
        }
        bytes = text_slice(&recoded);
    }
    return (struct slice){must(recoded.failed ? NULL : arena_string(arena, bytes)), bytes.size};
}

/* Blanks may have been left after the mark that continues a line. */
static bool accept_continuation(struct shell *shell)
{
    struct shell ahead = *shell;
    if (!accept(&ahead, shell->dialect == SHELL_CMD ? "^" : "\\"))
        return false;
    while (is_one_of(peek(&ahead), " \t"))
        take(&ahead);
    if (ahead.rest.size && !accept(&ahead, "\n"))
        return false;
    *shell = ahead;
    return true;
}

static void skip_blanks(struct shell *shell)
{
    while (accept(shell, " ") || accept(shell, "\t") || accept(shell, "\u00a0") ||
           accept_continuation(shell))
        continue;
    if (peek(shell) == '#')
        shell->rest = slice_after(shell->rest, span_until(shell->rest, "\n"));
}

struct shell shell_open(struct slice script)
{
    struct slice start = slice_first(script, span_until(script, "'\""));
    struct slice rest = slice_after(script, start.size);
    bool has_double = slice_starts_with(rest, SLICE("\""));
    bool is_cmd = has_double && (slice_chop(start, '^').size < start.size ||
                                 contains_ignoring_case(start, "curl.exe") ||
                                 contains_ignoring_case(script, " ^\n"));
    return (struct shell){is_cmd ? SHELL_CMD : SHELL_BASH, script, .line = 1};
}

int shell_next(struct shell *shell, struct arena *arena, struct problem *problem)
{
    shell->words.count = 0;
    for (skip_blanks(shell); shell->rest.size; skip_blanks(shell)) {
        if (is_one_of(peek(shell), "\n;&|")) {
            if (shell->words.count)
                break;
            take(shell);
            continue;
        }
        TEXT(word);
        unsigned line = shell->line;
        size_t size_before = shell->rest.size;
        TRY((shell->dialect == SHELL_CMD ? read_cmd_word : read_bash_word)(shell, &word, problem));
        if (word.failed)
            must(NULL);
        if (shell->rest.size == size_before)
            take(shell); /* a caret before a blank, which only parts words */
        else
            *APPEND(arena, shell->words) =
                (struct shell_word){keep_word(text_slice(&word), arena), line};
    }
    return shell->words.count > 0;
}
