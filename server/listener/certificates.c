#include "server/listener/certificates.h"

#include "base/hash/fingerprint.h"
#include "server/core/tls_setup.h"

static struct tls_context *context_of(struct component *component)
{
    return CONTAINER_OF(component, struct certificates, component)->context;
}

static int load(struct component *component)
{
    tls_context_publish(context_of(component));
    return 0;
}

static void release(struct component *component)
{
    tls_context_free(context_of(component));
}

uint64_t certificates_digest(const struct listener_config *listener)
{
    uint64_t digest = fingerprint_add_number(listener->tls.section.digest, listener->protocol);
    return listener_tls_add_files(&listener->tls, digest, fingerprint_add_file);
}

struct certificates *certificates_prepare(const struct listener_config *listener,
                                          struct diagnostics *diagnostics)
{
    static const struct component_kind kind = {"certificates", load, .release = release};
    struct certificates *certificates =
        component_create(&kind, sizeof *certificates, listener->name);
    certificates->context = tls_setup_listener(listener, diagnostics);
    return certificates;
}
