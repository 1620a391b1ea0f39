#include "load/report/html.h"

#include "base/asset.h"
#include "base/memory.h"

#include <openssl/evp.h>
#include <openssl/sha.h>

ASSET(load_report_page_body_html);
ASSET(load_report_page_report_css);
ASSET(load_report_page_elements_js);
ASSET(load_report_page_chart_js);
ASSET(load_report_page_report_js);

struct digest {
    unsigned char base64[(SHA256_DIGEST_LENGTH + 2) / 3 * 4 + 1];
};

static struct digest digest_of(const char *source)
{
    unsigned char bytes[SHA256_DIGEST_LENGTH];
    struct digest digest;
    must(SHA256((const unsigned char *)source, strlen(source), bytes));
    EVP_EncodeBlock(digest.base64, bytes, sizeof bytes);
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
                asset_load_report_page_chart_js, asset_load_report_page_report_js);
    add_head(into, must(script.data), asset_load_report_page_report_css);
    text_add(into, slice_of(asset_load_report_page_body_html));
    add_data(into, document);
    text_format(into, "<script>%s</script>\n</html>\n", script.data);
}
