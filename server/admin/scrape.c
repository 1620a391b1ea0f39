#include "server/admin/scrape.h"

#include "http/admin/metrics_page.h"
#include "server/request/exchange.h"

int scrape_answer(const struct admin_call *call)
{
    struct exchange *exchange = call->exchange;
    struct http_head response = {.status = 200};
    TEXT(page);
    TRY(metrics_page_write(&exchange->request.fields, &response.fields, exchange->arena, &page));
    return exchange_respond(exchange, &response,
                            http_fields_get(&response.fields, HTTP_CONTENT_TYPE),
                            text_slice(&page));
}
