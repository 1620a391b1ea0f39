#include "server/upstream/carry_over.h"

#include "base/hash/fingerprint.h"
#include "base/memory.h"
#include "server/upstream/outlier.h"

struct carried_server {
    char *label;
    uint64_t source; /* a digest of the name or address in its settings */
    struct address address;
    struct server_health health;
    bool was_draining;
};

static uint64_t digest_of(const struct location *location)
{
    return fingerprint_add(location->port, slice_of(location->host));
}

static int by_label(const void *left, const void *right)
{
    const struct carried_server *a = left, *b = right;
    return strcmp(a->label, b->label);
}

static const struct carried_server *find(const struct carry_over *carry_over, const char *label)
{
    if (carry_over->count == 0)
        return NULL;
    return bsearch(&(struct carried_server){.label = (char *)label}, carry_over->servers,
                   carry_over->count, sizeof *carry_over->servers, by_label);
}

static void add(struct carry_over *carry_over, struct carried_server server,
                const struct server_health *health)
{
    struct carried_server *added = &carry_over->servers[carry_over->count++];
    *added = server;
    added->label = must(strdup(server.label));
    server_health_copy(&added->health, health);
}

static void sort(struct carry_over *carry_over)
{
    qsort(carry_over->servers, carry_over->count, sizeof *carry_over->servers, by_label);
}

void carry_over_init(struct carry_over *carry_over, const struct server_snapshot *snapshot,
                     const struct carry_over *earlier)
{
    size_t earlier_count = earlier ? earlier->count : 0;
    *carry_over = (struct carry_over){
        must(calloc(MAX(snapshot->count + earlier_count, 1), sizeof(struct carried_server))), 0};
    for (size_t i = 0; i < snapshot->count; i++) {
        struct upstream_server *server = snapshot->servers[i];
        add(carry_over,
            (struct carried_server){.label = server->name.text,
                                    .source = digest_of(&server->url->location),
                                    .address = server->endpoint.addresses.items[0],
                                    .was_draining = server->health.draining},
            &server->health);
    }
    sort(carry_over);

    const struct carry_over present = *carry_over;
    for (size_t i = 0; i < earlier_count; i++)
        if (!find(&present, earlier->servers[i].label))
            add(carry_over, earlier->servers[i], &earlier->servers[i].health);
    sort(carry_over);
}

void carry_over_release(struct carry_over *carry_over)
{
    for (size_t i = 0; i < carry_over->count; i++)
        free(carry_over->servers[i].label);
    free(carry_over->servers);
    *carry_over = (struct carry_over){0};
}

bool carry_over_apply(const struct carry_over *carry_over, struct upstream_server *server)
{
    const struct carried_server *carried = find(carry_over, server->name.text);
    if (!carried)
        return false;
    server_health_copy(&server->health, &carried->health);
    if (!server->upstream->health.enabled)
        server->health.unhealthy = server->health.awaits_check = false;
    if (carried->was_draining && !server->health.draining)
        server->health.arrived_ns = fiber_now();
    if (!server->upstream->ejects)
        outlier_reset(&server->health, fiber_now());
    return true;
}

int carry_over_add_addresses(const struct carry_over *carry_over, const struct location *name,
                             struct dns_answer *answer)
{
    uint64_t source = digest_of(name);
    for (size_t i = 0; i < carry_over->count; i++)
        if (carry_over->servers[i].source == source)
            TRY(dns_answer_add(answer, carry_over->servers[i].address));
    return 0;
}
