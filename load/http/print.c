#include "load/http/print.h"

#include "load/http/transport.h"
#include "load/request/message.h"

#include <inttypes.h>
#include <stdio.h>

static void print(struct slice text)
{
    (void)printf("%.*s", SLICE_FORMAT(text));
}

/* With the braces of placeholders as they were before they were percent-encoded. */
static void print_target(struct slice rest)
{
    while (rest.size > 0) {
        bool opens = slice_starts_with(rest, SLICE("%7B%7B")),
             closes = slice_starts_with(rest, SLICE("%7D%7D"));
        print(opens ? SLICE("{{") : closes ? SLICE("}}") : slice_first(rest, 1));
        rest = slice_after(rest, opens || closes ? strlen("%7B%7B") : 1);
    }
}

/* What the request's own text does not tell. */
static void print_route(const struct op *op, const struct http_request *request,
                        const struct workload *workload)
{
    const struct http_target *target = http_target_of(workload->targets.items[op->target]);
    if (workload->targets.count > 1)
        (void)printf("# To %s://%s\n", request->is_https ? "https" : "http",
                     target->url->authority);
    size_t count = target->rotation.sources.count;
    for (size_t i = 0; i < count; i++) {
        char storage[ADDRESS_TEXT_SIZE];
        const char *source = address_text(&target->rotation.sources.items[i], storage);
        (void)printf("%s%.*s%s", i ? ", " : "# From ", (int)(strrchr(source, ':') - source), source,
                     i + 1 == count ? "\n" : "");
    }
    if (request->redirects)
        (void)printf("# Follows up to %u redirect%s\n", request->redirects,
                     request->redirects == 1 ? "" : "s");
}

static void print_body(const struct http_request *request)
{
    TEXT(described);
    if (request->segments)
        body_describe(request->segments, &described);
    struct slice body = request->segments ? text_slice(&described) : request->body;
    if (body.size > 0) {
        (void)fwrite(body.data, 1, body.size, stdout);
        print(SLICE("\n\n"));
    }
}

void http_request_print(const struct op *op, const void *request, const struct workload *workload)
{
    const struct http_request *http = request;
    const struct http_head *head = &http->head;
    const struct target *target = workload->targets.items[op->target];
    print_route(op, http, workload);
    (void)printf("%.*s ", SLICE_FORMAT(head->method));
    (workload->capture_count ? print_target : print)(head->target);
    (void)printf(" %s\nHost: %.*s\n", http_version_name(http_target_of(target)->endpoint.version),
                 SLICE_FORMAT(head->authority));
    for (size_t i = 0; i < head->fields.count; i++)
        (void)printf("%.*s: %.*s\n", SLICE_FORMAT(head->fields.items[i].name),
                     SLICE_FORMAT(head->fields.items[i].value));
    if (workload->deadline_ns != NEVER)
        (void)printf("X-Timeout-Ms: %" PRIu64 "\n",
                     (uint64_t)(workload->deadline_ns / MILLISECOND));
    if (head->has_length)
        (void)printf("Content-Length: %" PRIu64 "\n", head->length);
    else if (head->has_body)
        (void)puts("Transfer-Encoding: chunked");
    if (head->accepts_trailers)
        (void)puts("TE: trailers");
    if (head->closes && !target->is_multiplexed)
        (void)puts("Connection: close");
    (void)putchar('\n');
    print_body(http);
}
