#include "server/tls_setup.h"

#include "base/memory.h"

struct tls_context *tls_setup_listener(const struct listener_config *listener,
                                       struct mistakes *mistakes)
{
    static const char *const protocols[] = {
        [LISTENER_AUTO] = "\x02h2\x08http/1.1\x08http/1.0",
        [LISTENER_HTTP1] = "\x08http/1.1\x08http/1.0",
        [LISTENER_H2] = "\x02h2",
    };
    const struct listener_tls_config *config = &listener->tls;
    if (!config->enabled)
        return NULL;
    size_t count = config->certificates.count;
    struct tls_identity *identities = must(calloc(count + 1, sizeof *identities));
    for (size_t i = 0; i < count; i++)
        identities[i] = (struct tls_identity){config->certificates.items[i].cert,
                                              config->certificates.items[i].key};

    struct problem problem;
    struct tls_server_options options = {identities, count, protocols[listener->protocol]};
    struct tls_context *context = tls_server_context(&options, &problem);
    if (!context)
        mistakes_add(
            mistakes,
            (count == 1 ? config->certificates.items[0].section : config->section).position, "%s",
            problem.text);
    free(identities);
    return context;
}

struct tls_context *tls_setup_upstream(const struct upstream_config *upstream,
                                       struct mistakes *mistakes)
{
    if (!upstream_uses_tls(upstream))
        return NULL;
    struct problem problem;
    struct tls_client_options options = {.ca_file = upstream->tls.ca,
                                         .insecure = !upstream->tls.verify};
    struct tls_context *context = tls_client_context(&options, &problem);
    if (!context)
        mistakes_add(mistakes, upstream->tls.section.position, "%s", problem.text);
    return context;
}
