#include "load/decode/content_coding.h"

#include "base/strings/token.h"

#include <brotli/decode.h>
#include <stdlib.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

enum { CODING_LIMIT = 4, OUTPUT_SIZE = 16 << 10, GZIP_WINDOW_BITS = MAX_WBITS + 16 };

/* One coding of a body. It passes its output to the next stage, or else to the sink. */
struct coding_stage {
    const struct coding *coding;
    struct coding_stage *next;
    bool has_begun;
    bool is_whole; /* the body may end here */
    uint64_t decoded_size;
    z_stream zlib; /* of these three, it uses one */
    BrotliDecoderState *brotli;
    ZSTD_DCtx *zstd;
    uint8_t output[];
};

struct coding {
    const char *name;
    /* Takes from the input until that is empty or the output is full. Returns the size of the
     * output, -EBADMSG or -ENOMEM. The first input is not empty. */
    ssize_t (*step)(struct coding_stage *stage, struct slice *input);
};

static ssize_t step_zlib(struct coding_stage *stage, struct slice *input, int window_bits)
{
    z_stream *stream = &stage->zlib;
    if (!stage->has_begun && inflateInit2(stream, window_bits) != Z_OK)
        return -ENOMEM;
    if (stage->is_whole && input->size == 0)
        return 0;
    stream->next_in = (Bytef *)input->data;
    stream->avail_in = (uInt)input->size;
    stream->next_out = stage->output;
    stream->avail_out = OUTPUT_SIZE;
    /* A gzip body may be several members, end to end. */
    if (stage->is_whole && (window_bits != GZIP_WINDOW_BITS || inflateReset(stream) != Z_OK))
        return -EBADMSG;
    int status = inflate(stream, Z_NO_FLUSH);
    *input = slice_after(*input, input->size - stream->avail_in);
    stage->is_whole = status == Z_STREAM_END;
    if (status == Z_OK || status == Z_STREAM_END || status == Z_BUF_ERROR)
        return OUTPUT_SIZE - (ssize_t)stream->avail_out;
    return status == Z_MEM_ERROR ? -ENOMEM : -EBADMSG;
}

static ssize_t step_gzip(struct coding_stage *stage, struct slice *input)
{
    return step_zlib(stage, input, GZIP_WINDOW_BITS);
}

/* RFC 9110 8.4.1.2 asks for zlib's wrapper, and notes that some servers leave it out. */
static ssize_t step_deflate(struct coding_stage *stage, struct slice *input)
{
    const uint8_t *bytes = (const uint8_t *)input->data;
    bool is_wrapped = !stage->has_begun && (bytes[0] & 15) == Z_DEFLATED &&
                      (input->size < 2 || (bytes[0] << 8 | bytes[1]) % 31 == 0);
    return step_zlib(stage, input, is_wrapped ? MAX_WBITS : -MAX_WBITS);
}

static ssize_t step_brotli(struct coding_stage *stage, struct slice *input)
{
    if (!stage->brotli && !(stage->brotli = BrotliDecoderCreateInstance(NULL, NULL, NULL)))
        return -ENOMEM;
    const uint8_t *next = (const uint8_t *)input->data;
    uint8_t *into = stage->output;
    size_t left = input->size, room = OUTPUT_SIZE;
    BrotliDecoderResult status =
        BrotliDecoderDecompressStream(stage->brotli, &left, &next, &room, &into, NULL);
    *input = slice_after(*input, input->size - left);
    stage->is_whole = status == BROTLI_DECODER_RESULT_SUCCESS;
    if (status == BROTLI_DECODER_RESULT_ERROR || (stage->is_whole && left > 0))
        return -EBADMSG;
    return into - stage->output;
}

static ssize_t step_zstd(struct coding_stage *stage, struct slice *input)
{
    if (!stage->zstd && !(stage->zstd = ZSTD_createDCtx()))
        return -ENOMEM;
    if (stage->is_whole && input->size == 0)
        return 0;
    ZSTD_inBuffer from = {input->data, .size = input->size};
    ZSTD_outBuffer into = {stage->output, .size = OUTPUT_SIZE};
    size_t wanted = ZSTD_decompressStream(stage->zstd, &into, &from);
    if (ZSTD_isError(wanted))
        return ZSTD_getErrorCode(wanted) == ZSTD_error_memory_allocation ? -ENOMEM : -EBADMSG;
    *input = slice_after(*input, from.pos);
    stage->is_whole = wanted == 0;
    return (ssize_t)into.pos;
}

static const struct coding known_codings[] = {
    {"gzip", step_gzip}, {"x-gzip", step_gzip}, {"deflate", step_deflate},
    {"br", step_brotli}, {"zstd", step_zstd},
};

static int explain_memory(struct problem *problem)
{
    return problem_set(problem, -ENOMEM, "there is no memory to decode the body");
}

static int add_stage(struct content_decoder *decoder, const struct coding *coding,
                     struct problem *problem)
{
    unsigned count = 0;
    for (const struct coding_stage *stage = decoder->first; stage; stage = stage->next)
        count++;
    if (count == CODING_LIMIT)
        return problem_set(problem, -ENOTSUP, "the body has more than %d codings", CODING_LIMIT);
    struct coding_stage *stage = malloc(sizeof *stage + OUTPUT_SIZE);
    if (!stage)
        return explain_memory(problem);
    *stage = (struct coding_stage){coding, .next = decoder->first};
    decoder->first = stage;
    return 0;
}

static int add_coding(struct content_decoder *decoder, struct slice name, struct problem *problem)
{
    if (!name.size || slice_equals_ignoring_case(name, SLICE("identity")))
        return 0;
    for (size_t i = 0; i < COUNT_OF(known_codings); i++)
        if (slice_equals_ignoring_case(name, slice_of(known_codings[i].name)))
            return add_stage(decoder, &known_codings[i], problem);
    return problem_set(problem, -ENOTSUP,
                       "its Content-Encoding is %.*s, and weft knows gzip, deflate, br and zstd",
                       SLICE_FORMAT(is_token(name) ? slice_first(name, 40) : SLICE("malformed")));
}

int content_decoder_open(struct content_decoder *decoder, const struct http_fields *fields,
                         struct problem *problem)
{
    for (uint32_t i = 0; i < fields->count; i++)
        if (slice_equals_ignoring_case(fields->items[i].name, SLICE("Content-Encoding")))
            for (struct slice rest = fields->items[i].value; rest.size > 0;)
                TRY(add_coding(decoder, slice_trim(slice_split(&rest, ',')), problem));
    return 0;
}

/* It recurses once for each coding. */
static int pass_to(const struct content_decoder *decoder, struct coding_stage *stage,
                   struct slice input, struct problem *problem)
{
    if (!stage || input.size == 0)
        return decoder->sink(decoder->context, input);
    const char *name = stage->coding->name;
    for (ssize_t size = 0; input.size > 0 || size == OUTPUT_SIZE;) {
        size = stage->coding->step(stage, &input);
        stage->has_begun = true;
        if (size < 0)
            return size == -ENOMEM ? explain_memory(problem)
                                   : problem_set(problem, -EBADMSG, "the %s body is corrupt", name);
        stage->decoded_size += (uint64_t)size;
        if (decoder->limit_mib && stage->decoded_size > decoder->limit_mib << 20)
            return problem_set(problem, -EFBIG, "the %s body decodes to more than %zu MiB", name,
                               decoder->limit_mib);
        struct slice output = {(const char *)stage->output, (size_t)size};
        int result = pass_to(decoder, stage->next, output, problem);
        if (result != 0)
            return result;
    }
    return 0;
}

int content_decoder_add(struct content_decoder *decoder, struct slice input,
                        struct problem *problem)
{
    return pass_to(decoder, decoder->first, input, problem);
}

int content_decoder_end(const struct content_decoder *decoder, struct problem *problem)
{
    for (const struct coding_stage *stage = decoder->first; stage; stage = stage->next)
        if (!stage->is_whole && decoder->first->has_begun)
            return problem_set(problem, -EBADMSG, "the %s body is cut short", stage->coding->name);
    return 0;
}

void content_decoder_release(struct content_decoder *decoder)
{
    while (decoder->first) {
        struct coding_stage *stage = decoder->first;
        decoder->first = stage->next;
        inflateEnd(&stage->zlib);
        BrotliDecoderDestroyInstance(stage->brotli);
        ZSTD_freeDCtx(stage->zstd);
        free(stage);
    }
}

static int keep(void *storage, struct slice piece)
{
    text_add(storage, piece);
    return 0;
}

static int decode_whole(struct content_decoder *decoder, struct slice *body,
                        struct problem *problem)
{
    const struct text *storage = decoder->context;
    TRY(content_decoder_add(decoder, *body, problem));
    *body = text_slice(storage);
    return storage->failed ? explain_memory(problem) : content_decoder_end(decoder, problem);
}

int content_decode(const struct http_fields *fields, size_t limit_mib, struct slice *body,
                   struct text *storage, struct problem *problem)
{
    /* The answer to HEAD, and a 304, name the coding of a body that they do not have. */
    if (body->size == 0)
        return 0;
    struct content_decoder decoder = {keep, storage, .limit_mib = limit_mib};
    int result = content_decoder_open(&decoder, fields, problem);
    if (result == 0 && decoder.first)
        result = decode_whole(&decoder, body, problem);
    content_decoder_release(&decoder);
    return result;
}
