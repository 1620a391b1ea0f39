#include "load/http/print.h"

#include "load/http/message.h"
#include "load/http/transport.h"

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

void http_request_print(const struct op *op, const void *request, const struct workload *workload)
{
    const struct http_request *http = request;
    const struct http_head *head = &http->head;
    const struct target *target = workload->targets.items[op->target];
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
    if (http->body.size > 0) {
        (void)fwrite(http->body.data, 1, http->body.size, stdout);
        print(SLICE("\n\n"));
    }
}
