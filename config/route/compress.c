#include "config/route/compress.h"

#include "base/strings/token.h"
#include "config/yaml/schema.h"

const char *const compression_names[] = {
    [COMPRESSION_ZSTD] = "zstd", [COMPRESSION_BROTLI] = "br", [COMPRESSION_GZIP] = "gzip", NULL};

static const struct value_type value_coding = {"word", sizeof(enum compression), value_parse_choice,
                                               .choices = compression_names};

static VALUE_PARSER(parse_type)
{
    if (strcmp(source->text, "*") == 0 || strcmp(source->text, "*/*") == 0) {
        *(const char **)into = "*";
        return 0;
    }
    struct slice subtype = slice_of(source->text), top = slice_split(&subtype, '/');
    if (!is_token(top) || !is_token(subtype) ||
        strchr(source->text, '*') != strrchr(source->text, '*'))
        return value_refuse(source, "is not a media type such as text/html or text/*");
    return value_text.parse(&value_text, source, into);
}

static const struct value_type value_media_type = {"media type", sizeof(char *),
                                                   .parse = parse_type};

static void check_compress(struct decoder *decoder, void *settings)
{
    static enum compression all_codings[] = {COMPRESSION_ZSTD, COMPRESSION_BROTLI,
                                             COMPRESSION_GZIP};
    static const char *usual_types[] = {
        "text/*",
        "application/json",
        "application/*+json",
        "application/javascript",
        "application/x-javascript",
        "application/xml",
        "application/*+xml",
        "application/x-ndjson",
        "application/yaml",
        "application/wasm",
        "application/vnd.ms-fontobject",
        "font/otf",
        "font/ttf",
        "image/svg+xml",
        "image/bmp",
        "image/x-icon",
        "image/vnd.microsoft.icon",
    };
    struct compress_config *compress = settings;
    compress->enabled |= !GIVEN(compress, enabled);
    if (!GIVEN(compress, with)) {
        compress->with.items = all_codings;
        compress->with.count = COUNT_OF(all_codings);
    }
    if (!GIVEN(compress, types)) {
        compress->types.items = usual_types;
        compress->types.count = COUNT_OF(usual_types);
    }
    if ((compress->with.count == 0 || compress->types.count == 0) && !compress->section.faulty)
        diagnostics_error(decoder->diagnostics, compress->section.position,
                          "%s is empty; to compress nothing, write compress: false",
                          compress->with.count == 0 ? "with" : "types");
}

static const struct key keys[] = {
    VALUE_KEY("", &value_bool, struct compress_config, enabled,
              "`true` or `false` may stand for the map"),
    VALUE_KEY("with", &value_coding, struct compress_config, with,
              "The codings to offer, the best first; by default all three", .shape = KEY_LIST),
    VALUE_KEY("min_size", &value_size, struct compress_config, min_size,
              "A body that is known to be smaller is sent as it is", .fallback = "1KiB"),
    VALUE_KEY("types", &value_media_type, struct compress_config, types,
              "As in `text/html` or `text/*`; by default text, JSON, XML, scripts and the like",
              .shape = KEY_LIST),
    {0},
};

const struct schema compress_schema = {sizeof(struct compress_config), keys, .shorthand = true,
                                       .check = check_compress};
