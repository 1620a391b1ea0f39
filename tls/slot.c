#include "tls/slot.h"

#include "base/memory.h"
#include "base/text.h"
#include "tls/openssl.h"

#include <openssl/x509v3.h>
#include <pthread.h>
#include <stdatomic.h>

#define ACME_IDENTIFIER_OID "1.3.6.1.5.5.7.1.31"

struct tls_slot {
    atomic_uint holders;
    pthread_rwlock_t lock;
    struct tls_certificate *certificates[TLS_SLOT_USES]; /* each may be NULL */
    char name[];
};

struct tls_slot *tls_slot_create(const char *name)
{
    struct tls_slot *slot = must(calloc(1, sizeof *slot + strlen(name) + 1));
    slot->holders = 1;
    /* A steady flow of handshakes must not keep a renewal out. */
    slot->lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    slice_put(slot->name, slice_of(name));
    return slot;
}

void tls_slot_release(struct tls_slot *slot)
{
    if (--slot->holders > 0)
        return;
    for (size_t i = 0; i < TLS_SLOT_USES; i++)
        tls_certificate_free(slot->certificates[i]);
    pthread_rwlock_destroy(&slot->lock);
    free(slot);
}

static void replace(struct tls_slot *slot, enum tls_slot_use use, struct tls_certificate *next)
{
    pthread_rwlock_wrlock(&slot->lock);
    struct tls_certificate *old = slot->certificates[use];
    slot->certificates[use] = next;
    pthread_rwlock_unlock(&slot->lock);
    tls_certificate_free(old);
}

void tls_slot_fill(struct tls_slot *slot, struct tls_certificate *certificate)
{
    replace(slot, TLS_SLOT_SERVING, certificate);
}

void tls_slot_inherit(struct tls_slot *slot, struct tls_slot *from)
{
    pthread_rwlock_rdlock(&from->lock);
    const struct tls_certificate *held = from->certificates[TLS_SLOT_SERVING];
    struct tls_certificate *copy = NULL;
    if (held && X509_up_ref(held->leaf) && EVP_PKEY_up_ref(held->key)) {
        copy = tls_certificate_create(held->file, held->leaf, held->key);
        copy->chain = must(X509_chain_up_ref(held->chain));
    }
    pthread_rwlock_unlock(&from->lock);
    tls_slot_fill(slot, copy);
}

int tls_slot_begin_challenge(struct tls_slot *slot, struct slice key_authorization)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    TEXT(names);
    TEXT(value);
    text_format(&names, "DNS:%s", slot->name);
    text_format(&value, "critical,DER:04%02X", SHA256_DIGEST_LENGTH); /* an OCTET STRING */
    if (!SHA256((const unsigned char *)key_authorization.data, key_authorization.size, digest))
        return -ENOMEM;
    for (size_t i = 0; i < sizeof digest; i++)
        text_format(&value, "%02X", digest[i]);
    X509_EXTENSION *proof =
        value.failed ? NULL : X509V3_EXT_nconf(NULL, NULL, ACME_IDENTIFIER_OID, value.data);
    struct tls_certificate *answer =
        proof && !names.failed ? tls_certificate_make("ACME challenge", names.data, proof) : NULL;
    X509_EXTENSION_free(proof);
    ERR_clear_error();
    replace(slot, TLS_SLOT_CHALLENGE, answer);
    return answer ? 0 : -ENOMEM;
}

void tls_slot_end_challenge(struct tls_slot *slot)
{
    replace(slot, TLS_SLOT_CHALLENGE, NULL);
}

bool tls_slot_present(struct tls_slot *slot, enum tls_slot_use use, SSL *ssl)
{
    pthread_rwlock_rdlock(&slot->lock);
    const struct tls_certificate *held = slot->certificates[use];
    if (held)
        SSL_certs_clear(ssl);
    bool is_set = held && SSL_use_cert_and_key(ssl, held->leaf, held->key, held->chain, 1) == 1;
    pthread_rwlock_unlock(&slot->lock);
    return is_set;
}

static int by_name(const void *left, const void *right)
{
    return strcmp((*(struct tls_slot *const *)left)->name,
                  (*(struct tls_slot *const *)right)->name);
}

void tls_slots_init(struct tls_slots *slots, struct tls_slot *const *items, size_t count)
{
    *slots = (struct tls_slots){must(calloc(count, sizeof(struct tls_slot *))), count, items[0]};
    for (size_t i = 0; i < count; i++)
        (slots->items[i] = items[i])->holders++;
    qsort(slots->items, count, sizeof(struct tls_slot *), by_name);
}

void tls_slots_release(struct tls_slots *slots)
{
    for (size_t i = 0; i < slots->count; i++)
        tls_slot_release(slots->items[i]);
    free(slots->items);
}

static int compare_with_name(const void *name, const void *slot)
{
    return strcasecmp(name, (*(struct tls_slot *const *)slot)->name);
}

struct tls_slot *tls_slots_find(const struct tls_slots *slots, const char *name)
{
    if (!name)
        return NULL;
    char bare[TLSEXT_MAXLEN_host_name + 1];
    *slice_put(bare, slice_first(slice_chop(slice_of(name), '.'), sizeof bare - 1)) = '\0';
    struct tls_slot **found =
        bsearch(bare, slots->items, slots->count, sizeof(struct tls_slot *), compare_with_name);
    return found ? *found : NULL;
}
