#include "http/admin/metrics_page.h"

#include "http/accept.h"
#include "metrics/exposition.h"
#include "sched/fiber.h"
#include "sched/runtime.h"

#include <errno.h>

#define ZLIB_CONST
#include <zlib.h>

enum { GZIP_WINDOW_BITS = MAX_WBITS + 16, GZIP_MEMORY_LEVEL = 8, GZIP_STEP_SIZE = 4 << 10 };

struct format {
    const char *content_type;
    void (*write)(struct text *text, void (*pause)(void));
};

/* The first is also for a client that accepts none of them. */
static const struct format formats[] = {
    {PROMETHEUS_CONTENT_TYPE, metrics_write_prometheus},
    {"application/openmetrics-text; version=1.0.0; charset=utf-8", metrics_write_openmetrics},
    {"application/openmetrics-text; version=0.0.1; charset=utf-8", metrics_write_openmetrics},
    {"application/vnd.google.protobuf; proto=io.prometheus.client.MetricFamily; encoding=delimited",
     metrics_write_protobuf},
};

static const struct format *choose_format(const struct http_fields *request)
{
    const struct format *best = formats;
    unsigned highest = 0;
    for (const struct format *format = formats; format < formats + COUNT_OF(formats); format++) {
        unsigned preference =
            http_preference(request, SLICE("Accept"), slice_of(format->content_type));
        if (preference > highest) {
            highest = preference;
            best = format;
        }
    }
    return best;
}

static bool prefers_gzip(const struct http_fields *request)
{
    unsigned gzip = http_preference(request, SLICE("Accept-Encoding"), SLICE("gzip"));
    return gzip && gzip >= http_preference(request, SLICE("Accept-Encoding"), SLICE("identity"));
}

static void let_others_pass(void)
{
    IGNORE(fiber_safepoint_in_background());
}

static void deflate_piece(z_stream *stream, struct slice piece, int flush, struct text *into)
{
    char output[4096];
    stream->next_in = (const Bytef *)piece.data;
    stream->avail_in = (uInt)piece.size;
    do {
        stream->next_out = (Bytef *)output;
        stream->avail_out = sizeof output;
        deflate(stream, flush); /* it has all its memory, so it cannot fail */
        text_add(into, (struct slice){output, sizeof output - stream->avail_out});
    } while (stream->avail_out == 0);
}

static int write_gzipped(const struct format *format, struct text *body)
{
    TEXT(plain);
    format->write(&plain, let_others_pass);
    z_stream stream = {0};
    if (plain.failed || deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS,
                                     GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        return -ENOMEM;
    for (struct slice rest = text_slice(&plain); rest.size;
         rest = slice_after(rest, GZIP_STEP_SIZE)) {
        deflate_piece(&stream, slice_first(rest, GZIP_STEP_SIZE), Z_NO_FLUSH, body);
        let_others_pass();
    }
    deflate_piece(&stream, SLICE(""), Z_FINISH, body);
    deflateEnd(&stream);
    return 0;
}

int metrics_page_write(const struct http_fields *request, struct http_fields *response,
                       struct arena *arena, struct text *body)
{
    const struct format *format = choose_format(request);
    TRY(http_fields_set(response, arena, HTTP_CONTENT_TYPE, slice_of(format->content_type)));
    TRY(http_fields_add(response, arena, SLICE("Vary"), SLICE("Accept, Accept-Encoding")));
    runtime_collect_metrics();
    if (prefers_gzip(request)) {
        TRY(http_fields_add(response, arena, SLICE("Content-Encoding"), SLICE("gzip")));
        TRY(write_gzipped(format, body));
    } else {
        format->write(body, let_others_pass);
    }
    return body->failed ? -ENOMEM : 0;
}
