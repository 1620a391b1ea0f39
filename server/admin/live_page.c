#include "server/admin/live_page.h"

#include "base/asset.h"
#include "base/text.h"
#include "http/admin/access.h"

#include <inttypes.h>
#include <sys/random.h>

ASSET(server_admin_page_live_html);
ASSET(server_admin_page_live_css);
ASSET(server_admin_page_stats_js);
ASSET(server_admin_page_table_js);
ASSET(server_admin_page_requests_js);
ASSET(server_admin_page_live_js);

static int make_nonce(struct text *nonce)
{
    uint64_t bits[2];
    if (getrandom(bits, sizeof bits, 0) < 0)
        return last_error();
    text_format(nonce, "%016" PRIx64 "%016" PRIx64, bits[0], bits[1]);
    return nonce->failed ? -ENOMEM : 0;
}

static void write_policy(struct text *policy, const char *nonce)
{
    text_format(policy,
                "default-src 'none'; script-src 'nonce-%s'; style-src 'nonce-%s'; "
                "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
                "require-trusted-types-for 'script'",
                nonce, nonce);
}

static void write_page(struct text *page, const char *nonce)
{
    text_format(page,
                "<!doctype html>\n<html lang=\"en\">\n<title>weft</title>\n"
                "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                "<style nonce=\"%s\">\n%s</style>\n%s",
                nonce, asset_server_admin_page_live_css, asset_server_admin_page_live_html);
    text_format(page, "<script nonce=\"%s\">\n\"use strict\";\n%s%s%s%s</script>\n</html>\n", nonce,
                asset_server_admin_page_stats_js, asset_server_admin_page_table_js,
                asset_server_admin_page_requests_js, asset_server_admin_page_live_js);
}

int admin_send_page(struct exchange *exchange, unsigned status)
{
    TEXT(nonce);
    TEXT(policy);
    TEXT(page);
    TRY(make_nonce(&nonce));
    write_policy(&policy, nonce.data);
    write_page(&page, nonce.data);
    if (policy.failed || page.failed)
        return -ENOMEM;

    struct http_head response = {.status = status};
    struct http_fields *fields = &response.fields;
    struct arena *arena = exchange->arena;
    TRY(http_fields_add(fields, arena, SLICE("Content-Security-Policy"), text_slice(&policy)));
    TRY(http_fields_add(fields, arena, SLICE("Cache-Control"), SLICE("no-store")));
    if (status == 401)
        TRY(http_fields_add(fields, arena, SLICE("WWW-Authenticate"), SLICE(ADMIN_CHALLENGE)));
    return exchange_respond(exchange, &response, SLICE("text/html; charset=utf-8"),
                            text_slice(&page));
}
