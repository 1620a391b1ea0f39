#include "load/http/content_coding.h"

#include "base/strings/token.h"

#include <brotli/decode.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

enum { CODING_LIMIT = 4, LEAST_ROOM = 4 << 10, GZIP_WINDOW_BITS = MAX_WBITS + 16 };

struct output {
    struct text text;
    size_t limit;
};

/* Returns how many bytes may be written next, which reach one past the limit, or an error. */
static ssize_t make_room(struct output *output)
{
    struct text *text = &output->text;
    if (text->size > output->limit)
        return -EFBIG;
    if (!text_make_room(text, LEAST_ROOM))
        return -ENOMEM;
    return (ssize_t)(MIN(text->capacity - 1, output->limit + 1) - text->size);
}

static uint8_t *end_of(const struct output *output)
{
    return (uint8_t *)output->text.data + output->text.size;
}

/* A gzip body may be several members, end to end. */
static int decode_zlib(struct slice input, int window_bits, struct output *output)
{
    AT_EXIT(inflateEnd) z_stream stream = {(Bytef *)input.data, .avail_in = (uInt)input.size};
    int status = inflateInit2(&stream, window_bits);
    while (status == Z_OK) {
        ssize_t room = make_room(output);
        TRY(room);
        stream.next_out = end_of(output);
        stream.avail_out = (uInt)room;
        status = inflate(&stream, Z_NO_FLUSH);
        output->text.size += (size_t)room - stream.avail_out;
        if (status == Z_STREAM_END && stream.avail_in > 0 && window_bits == GZIP_WINDOW_BITS)
            status = inflateReset(&stream);
    }
    if (status == Z_STREAM_END)
        return stream.avail_in ? -EBADMSG : 0;
    return status == Z_MEM_ERROR ? -ENOMEM : status == Z_BUF_ERROR ? -ERROR_TRUNCATED : -EBADMSG;
}

static int decode_gzip(struct slice input, struct output *output)
{
    return decode_zlib(input, GZIP_WINDOW_BITS, output);
}

/* RFC 9110 8.4.1.2 asks for zlib's wrapper, and notes that some servers leave it out. */
static int decode_deflate(struct slice input, struct output *output)
{
    const uint8_t *bytes = (const uint8_t *)input.data;
    bool is_wrapped =
        input.size >= 2 && (bytes[0] & 15) == Z_DEFLATED && (bytes[0] << 8 | bytes[1]) % 31 == 0;
    return decode_zlib(input, is_wrapped ? MAX_WBITS : -MAX_WBITS, output);
}

static int run_brotli(BrotliDecoderState *state, struct slice input, struct output *output)
{
    const uint8_t *next = (const uint8_t *)input.data;
    BrotliDecoderResult status;
    do {
        ssize_t room = make_room(output);
        TRY(room);
        size_t left = (size_t)room;
        uint8_t *into = end_of(output);
        status = BrotliDecoderDecompressStream(state, &input.size, &next, &left, &into, NULL);
        output->text.size += (size_t)room - left;
    } while (status == BROTLI_DECODER_RESULT_NEEDS_MORE_OUTPUT);
    if (status == BROTLI_DECODER_RESULT_NEEDS_MORE_INPUT)
        return -ERROR_TRUNCATED;
    return status == BROTLI_DECODER_RESULT_SUCCESS && input.size == 0 ? 0 : -EBADMSG;
}

static int decode_brotli(struct slice input, struct output *output)
{
    BrotliDecoderState *state = BrotliDecoderCreateInstance(NULL, NULL, NULL);
    int result = state ? run_brotli(state, input, output) : -ENOMEM;
    BrotliDecoderDestroyInstance(state);
    return result;
}

static int run_zstd(ZSTD_DCtx *context, struct slice input, struct output *output)
{
    for (ZSTD_inBuffer from = {input.data, .size = input.size};;) {
        ssize_t room = make_room(output);
        TRY(room);
        ZSTD_outBuffer into = {end_of(output), .size = (size_t)room};
        size_t wanted = ZSTD_decompressStream(context, &into, &from);
        output->text.size += into.pos;
        if (ZSTD_isError(wanted))
            return ZSTD_getErrorCode(wanted) == ZSTD_error_memory_allocation ? -ENOMEM : -EBADMSG;
        if (from.pos == from.size && (wanted == 0 || into.pos < into.size))
            return wanted ? -ERROR_TRUNCATED : 0;
    }
}

static int decode_zstd(struct slice input, struct output *output)
{
    ZSTD_DCtx *context = ZSTD_createDCtx();
    int result = context ? run_zstd(context, input, output) : -ENOMEM;
    ZSTD_freeDCtx(context);
    return result;
}

static const struct coding {
    const char *name;
    int (*decode)(struct slice input, struct output *output);
} known_codings[] = {
    {"gzip", decode_gzip}, {"x-gzip", decode_gzip}, {"deflate", decode_deflate},
    {"br", decode_brotli}, {"zstd", decode_zstd},
};

/* In the order in which they were applied. */
struct codings {
    const struct coding *items[CODING_LIMIT];
    size_t count;
};

static int add_coding(struct codings *codings, struct slice name, struct problem *problem)
{
    if (!name.size || slice_equals_ignoring_case(name, SLICE("identity")))
        return 0;
    if (codings->count == CODING_LIMIT)
        return problem_set(problem, -ENOTSUP, "the body has more than %d codings", CODING_LIMIT);
    for (size_t i = 0; i < COUNT_OF(known_codings); i++)
        if (slice_equals_ignoring_case(name, slice_of(known_codings[i].name))) {
            codings->items[codings->count++] = &known_codings[i];
            return 0;
        }
    return problem_set(problem, -ENOTSUP,
                       "its Content-Encoding is %.*s, and weft knows gzip, deflate, br and zstd",
                       SLICE_FORMAT(is_token(name) ? slice_first(name, 40) : SLICE("malformed")));
}

static int list_codings(const struct http_fields *fields, struct codings *codings,
                        struct problem *problem)
{
    for (uint32_t i = 0; i < fields->count; i++)
        if (slice_equals_ignoring_case(fields->items[i].name, SLICE("Content-Encoding")))
            for (struct slice rest = fields->items[i].value; rest.size > 0;)
                TRY(add_coding(codings, slice_trim(slice_split(&rest, ',')), problem));
    return 0;
}

static int explain(int error, const char *coding, size_t limit_mib, struct problem *problem)
{
    if (error == -EFBIG)
        return problem_set(problem, error, "the %s body decodes to more than %zu MiB", coding,
                           limit_mib);
    if (error == -ENOMEM)
        return problem_set(problem, error, "there is no memory to decode the %s body", coding);
    return problem_set(problem, -EBADMSG, "the %s body is %s", coding,
                       error == -ERROR_TRUNCATED ? "cut short" : "corrupt");
}

int content_decode(const struct http_fields *fields, size_t limit_mib, struct slice *body,
                   struct text *storage, struct problem *problem)
{
    /* The answer to HEAD, and a 304, name the coding of a body that they do not have. */
    if (body->size == 0)
        return 0;
    struct codings codings = {0};
    TRY(list_codings(fields, &codings, problem));
    while (codings.count > 0) {
        const struct coding *coding = codings.items[--codings.count];
        struct output output = {.limit = limit_mib << 20};
        int result = coding->decode(*body, &output);
        text_release(storage);
        *storage = output.text;
        *body = text_slice(storage);
        if (result < 0 || body->size > output.limit)
            return explain(result ?: -EFBIG, coding->name, limit_mib, problem);
    }
    return 0;
}
