#include "http/h1/chunks.h"

#include "base/strings/token.h"

static bool is_blank(unsigned char byte)
{
    return byte == ' ' || byte == '\t';
}

static bool is_text(unsigned char byte)
{
    return byte == '\t' || (byte >= ' ' && byte != 0x7f);
}

/* For the byte that follows the size, or an extension. */
static enum chunk_state after_word(const struct h1_chunks *chunks, unsigned char byte)
{
    if (byte == '\r')
        return CHUNK_SIZE_LF;
    if (byte == ';')
        return chunks->is_lenient ? CHUNK_ANY_EXTENSION : CHUNK_BEFORE_NAME;
    return is_blank(byte) ? CHUNK_BEFORE_SEMICOLON : CHUNK_INVALID;
}

static enum chunk_state after_blank(const struct h1_chunks *chunks, unsigned char byte)
{
    return byte == '\r' && !chunks->is_lenient ? CHUNK_INVALID : after_word(chunks, byte);
}

static enum chunk_state in_size(struct h1_chunks *chunks, unsigned char byte)
{
    int digit = ascii_hex_value((char)byte);
    if (digit < 0)
        return chunks->state == CHUNK_START ? CHUNK_INVALID : after_word(chunks, byte);
    if (chunks->size > UINT64_MAX / 16)
        return CHUNK_INVALID;
    chunks->size = chunks->size * 16 + (unsigned)digit;
    return CHUNK_SIZE;
}

/* chunk-ext = *( BWS ";" BWS name [ BWS "=" BWS ( token / quoted-string ) ] ) */
static enum chunk_state in_extension(const struct h1_chunks *chunks, unsigned char byte)
{
    switch (chunks->state) {
    case CHUNK_BEFORE_NAME:
        if (is_blank(byte))
            return CHUNK_BEFORE_NAME;
        return is_token_byte(byte) ? CHUNK_NAME : CHUNK_INVALID;
    case CHUNK_NAME:
        if (is_blank(byte))
            return CHUNK_AFTER_NAME;
        if (byte == '=')
            return CHUNK_BEFORE_VALUE;
        return is_token_byte(byte) ? CHUNK_NAME : after_word(chunks, byte);
    case CHUNK_AFTER_NAME:
        if (is_blank(byte))
            return CHUNK_AFTER_NAME;
        return byte == '=' ? CHUNK_BEFORE_VALUE : after_blank(chunks, byte);
    case CHUNK_BEFORE_VALUE:
        if (is_blank(byte))
            return CHUNK_BEFORE_VALUE;
        if (byte == '"')
            return CHUNK_QUOTED;
        return is_token_byte(byte) ? CHUNK_VALUE : after_word(chunks, byte);
    case CHUNK_VALUE:
        return is_token_byte(byte) ? CHUNK_VALUE : after_word(chunks, byte);
    case CHUNK_QUOTED:
        if (byte == '"')
            return CHUNK_AFTER_QUOTE;
        if (byte == '\\')
            return CHUNK_ESCAPED;
        return is_text(byte) ? CHUNK_QUOTED : CHUNK_INVALID;
    case CHUNK_ESCAPED:
        return is_text(byte) ? CHUNK_QUOTED : CHUNK_INVALID;
    case CHUNK_ANY_EXTENSION:
        return is_text(byte) ? CHUNK_ANY_EXTENSION : after_word(chunks, byte);
    default:
        return after_word(chunks, byte);
    }
}

/* Lines end in CRLF and nothing else: parsers that disagree on that can be made to disagree on
 * where a message ends. */
static enum chunk_state in_framing(struct h1_chunks *chunks, unsigned char byte)
{
    switch (chunks->state) {
    case CHUNK_START:
    case CHUNK_SIZE:
        return in_size(chunks, byte);
    case CHUNK_BEFORE_SEMICOLON:
        return after_blank(chunks, byte);
    case CHUNK_SIZE_LF:
        if (byte != '\n')
            return CHUNK_INVALID;
        return chunks->size > 0 ? CHUNK_DATA : CHUNK_TRAILERS;
    case CHUNK_DATA_CR:
        return byte == '\r' ? CHUNK_DATA_LF : CHUNK_INVALID;
    case CHUNK_DATA_LF:
        return byte == '\n' ? CHUNK_START : CHUNK_INVALID;
    default:
        return in_extension(chunks, byte);
    }
}

static void take_data(struct h1_chunks *chunks, struct slice *input, struct slice *piece)
{
    struct slice data = slice_first(*input, chunks->size);
    if (piece->size == 0)
        piece->data = data.data;
    else
        memmove((char *)piece->data + piece->size, data.data, data.size);
    piece->size += data.size;
    *input = slice_after(*input, data.size);
    chunks->size -= data.size;
    if (chunks->size == 0)
        chunks->state = CHUNK_DATA_CR;
}

const char *h1_chunks_decode(struct h1_chunks *chunks, struct slice *input, struct slice *piece)
{
    *piece = (struct slice){0};
    while (input->size > 0 && chunks->state != CHUNK_TRAILERS) {
        if (chunks->state == CHUNK_DATA) {
            take_data(chunks, input, piece);
            continue;
        }
        enum chunk_state next = in_framing(chunks, (unsigned char)input->data[0]);
        if (next == CHUNK_INVALID)
            return chunks->state > CHUNK_DATA ? "A chunk's data is not followed by CRLF"
                                              : "A chunk's size line is invalid";
        chunks->state = next;
        *input = slice_after(*input, 1);
    }
    return NULL;
}
