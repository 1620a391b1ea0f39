#include "load/report/html.h"

#include "base/asset.h"
#include "base/memory.h"
#include "base/strings/base64.h"
#include "load/export/sweep.h"
#include "tls/digest.h"

ASSET(load_report_page_body_html);
ASSET(load_report_page_report_css);
ASSET(load_report_page_elements_js);
ASSET(load_report_page_chart_js);
ASSET(load_report_page_report_js);
ASSET(load_report_page_sweep_js);

struct digest {
    char base64[BASE64_SIZE(SHA256_SIZE) + 1];
};

static struct digest digest_of(const char *source)
{
    char bytes[SHA256_SIZE];
    struct digest digest = {0};
    if (!digest_sha256(slice_of(source), bytes))
        must(NULL);
    base64_put(digest.base64, (struct slice){bytes, sizeof bytes}, BASE64_STANDARD);
    return digest;
}

/* The policy lets the page use its own script and style, and nothing else. */
static void add_head(struct text *into, const char *script, const char *style)
{
    text_format(into,
                "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
                "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
                "script-src 'sha256-%s'; style-src 'sha256-%s'; base-uri 'none'; "
                "form-action 'none'\">\n"
                "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                "<title>weft load report</title>\n<style>%s</style>\n",
                digest_of(script).base64, digest_of(style).base64, style);
}

/* In JSON a "<" can only be inside a string. With none left, no name can end the element. */
static void add_data(struct text *into, const json_t *document)
{
    char *dump =
        must(json_dumps(document, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15)));
    struct slice rest = slice_of(dump);
    text_add(into, SLICE("<script type=\"application/json\" id=\"result\">"));
    text_add(into, slice_split(&rest, '<'));
    while (rest.size > 0) {
        text_add(into, SLICE("\\u003c"));
        text_add(into, slice_split(&rest, '<'));
    }
    text_add(into, SLICE("</script>\n"));
    free(dump);
}

void html_write(struct text *into, const json_t *document)
{
    TEXT(script);
    text_format(&script, "'use strict';\n%s%s%s", asset_load_report_page_elements_js,
                asset_load_report_page_chart_js,
                is_sweep_document(document) ? asset_load_report_page_sweep_js
                                            : asset_load_report_page_report_js);
    add_head(into, must(script.data), asset_load_report_page_report_css);
    text_add(into, slice_of(asset_load_report_page_body_html));
    add_data(into, document);
    text_format(into, "<script>%s</script>\n</html>\n", script.data);
}
