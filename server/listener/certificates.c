#include "server/listener/certificates.h"

#include "base/hash/fingerprint.h"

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

uint64_t certificates_digest(const struct listener_config *listener, struct slot_list slots)
{
    uint64_t digest = fingerprint_add_number(listener->tls.section.digest, listener->protocol);
    digest = fingerprint_add_number(digest, listener->tcp.enabled);
    /* A context keeps its slots alive, so no other can have the address of one. */
    for (size_t i = 0; i < slots.count; i++)
        digest = fingerprint_add_number(digest, (uintptr_t)slots.items[i]);
    return listener_tls_add_files(&listener->tls, digest, fingerprint_add_file);
}

struct certificates *certificates_prepare(const struct listener_config *listener,
                                          struct slot_list slots, struct diagnostics *diagnostics)
{
    static const struct component_kind kind = {"certificates", load, .release = release};
    struct certificates *certificates =
        component_create(&kind, sizeof *certificates, listener->name);
    certificates->context = tls_setup_listener(listener, slots, diagnostics);
    return certificates;
}
