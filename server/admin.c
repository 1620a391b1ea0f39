#include "server/admin.h"

#include "metrics/exposition.h"
#include "sched/runtime.h"
#include "server/exchange.h"

static int say(struct exchange *exchange, unsigned status, struct slice words)
{
    return exchange_respond(exchange, &(struct http_head){.status = status}, TEXT_PLAIN, words);
}

static void let_traffic_pass(void)
{
    IGNORE(fiber_safepoint());
}

static int show_metrics(struct exchange *exchange)
{
    TEXT(page);
    runtime_collect_metrics();
    metrics_write_prometheus(&page, let_traffic_pass);
    if (page.failed)
        return -ENOMEM;
    return exchange_respond(exchange, &(struct http_head){.status = 200},
                            SLICE(PROMETHEUS_CONTENT_TYPE), text_slice(&page));
}

static int show_ok(struct exchange *exchange)
{
    return say(exchange, 200, SLICE("ok\n"));
}

static int refuse_method(struct exchange *exchange)
{
    struct http_head response = {.status = 405};
    TRY(http_fields_add(&response.fields, exchange->arena, SLICE("Allow"), SLICE("GET, HEAD")));
    return exchange_respond(exchange, &response, TEXT_PLAIN, SLICE("Use GET.\n"));
}

static int handle(struct exchange *exchange)
{
    static const struct {
        struct slice path;
        int (*show)(struct exchange *exchange);
    } pages[] = {
        {SLICE_INIT("/metrics"), show_metrics},
        {SLICE_INIT("/healthz"), show_ok},
        {SLICE_INIT("/readyz"), show_ok},
    };
    struct slice method = exchange->request.method, target = exchange->request.target;
    struct slice path = slice_split(&target, '?');
    bool reads = slice_equals(method, SLICE("GET")) || slice_equals(method, SLICE("HEAD"));
    for (size_t i = 0; i < COUNT_OF(pages); i++)
        if (slice_equals(path, pages[i].path))
            return reads ? pages[i].show(exchange) : refuse_method(exchange);
    return say(exchange, 404,
               SLICE("This is weft's admin port. Try /metrics, /healthz or /readyz.\n"));
}

void admin_init(struct admin *admin, const struct location *address)
{
    *admin = (struct admin){
        .listener = {.config = &admin->config, .only_route = &admin->route},
        .config = {.name = "admin",
                   .address = *address,
                   .half_close = true,
                   .timeouts = {.head_ns = 30 * SECOND, .keepalive_ns = 300 * SECOND}},
    };
    route_init_internal(&admin->route, handle);
}
