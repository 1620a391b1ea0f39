/* A request's method and target. llhttp refuses a method that is not on its list, and the raw UTF-8
 * that real clients leave in targets. A proxy has to pass both on, so they are read here. */
#include "http/h1/h1.h"

#include "base/strings/token.h"

static bool is_target_byte(unsigned char byte)
{
    return byte > ' ' && byte != 0x7f;
}

/* Moves bytes from `input` to `word`, which they follow. The space that ends the word also ends
 * the stage. */
static inline int take_word(struct h1 *h1, struct slice *word, struct slice *input,
                            bool (*allows)(unsigned char), const char *complaint)
{
    size_t size = 0;
    while (size < input->size && allows((unsigned char)input->data[size]))
        size++;
    *word = (struct slice){input->data - word->size, word->size + size};
    *input = slice_after(*input, size);
    if (input->size == 0)
        return 0;
    if (input->data[0] != ' ' || word->size == 0)
        return h1_fail(h1, -ERROR_MALFORMED, complaint);
    *input = slice_after(*input, 1);
    h1->in.stage++;
    return 0;
}

/* RFC 9112 2.2 */
static void skip_line_ends(struct slice *input)
{
    while (input->size > 0 && (input->data[0] == '\r' || input->data[0] == '\n'))
        *input = slice_after(*input, 1);
}

int h1_take_method_and_target(struct h1 *h1, struct slice *input)
{
    struct http_head *head = h1->in.head;
    if (head->method.size == 0)
        skip_line_ends(input);
    if (h1->in.stage == H1_AT_METHOD)
        TRY(take_word(h1, &head->method, input, is_token_byte, "The method is invalid"));
    if (h1->in.stage == H1_AT_TARGET)
        TRY(take_word(h1, &head->target, input, is_target_byte,
                      "The target is invalid, or no HTTP version follows it"));
    /* llhttp takes over at the version, as if this had come before it. */
    if (h1->in.stage == H1_IN_LLHTTP)
        llhttp_execute(&h1->in.parser, "GET / ", strlen("GET / "));
    return 0;
}
