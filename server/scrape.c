#include "server/scrape.h"

#include "metrics/exposition.h"
#include "sched/runtime.h"
#include "server/exchange.h"

static void let_traffic_pass(void)
{
    IGNORE(fiber_safepoint());
}

int scrape_answer(const struct admin_call *call)
{
    TEXT(page);
    runtime_collect_metrics();
    metrics_write_prometheus(&page, let_traffic_pass);
    if (page.failed)
        return -ENOMEM;
    return exchange_respond(call->exchange, &(struct http_head){.status = 200},
                            SLICE(PROMETHEUS_CONTENT_TYPE), text_slice(&page));
}
