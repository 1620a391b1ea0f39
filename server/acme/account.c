#include "server/acme/account.h"

#include "base/hash/fingerprint.h"
#include "base/memory.h"
#include "server/acme/storage.h"

enum { NAMES_AT_ONCE = 16 };

static bool has_cleartext_listener(const struct server_config *config)
{
    for (size_t i = 0; i < config->listeners.count; i++)
        if (!config->listeners.items[i].tls.enabled && !config->listeners.items[i].tcp.enabled)
            return true;
    return false;
}

uint64_t acme_account_digest(const struct server_config *config)
{
    uint64_t digest =
        fingerprint_add_number(config->acme.section.digest, config->dns.section.digest);
    return fingerprint_add_file(fingerprint_add_number(digest, has_cleartext_listener(config)),
                                config->acme.ca);
}

struct acme_account *acme_account_create(struct server_config *source,
                                         struct diagnostics *diagnostics)
{
    const struct acme_config *config = &source->acme;
    struct acme_account *account = must(calloc(1, sizeof *account));
    account->holders = 1;
    account->digest = acme_account_digest(source);
    account->source = server_config_share(source);
    account->config = config;
    account->folder = acme_storage_of_authority(config);
    account->has_cleartext_listener = has_cleartext_listener(source);
    semaphore_init(&account->turns, NAMES_AT_ONCE);
    semaphore_init(&account->opening, 1);
    struct problem problem;
    if (config->directory.scheme == URL_HTTPS &&
        !(account->tls =
              tls_client_context(&(struct tls_client_options){.ca_file = config->ca}, &problem)))
        diagnostics_error(diagnostics, POSITION_OF(config, ca), "%s", problem.text);
    return account;
}

struct acme_account *acme_account_share(struct acme_account *account)
{
    account->holders++;
    return account;
}

void acme_account_release(struct acme_account *account)
{
    if (!account || --account->holders > 0)
        return;
    semaphore_destroy(&account->turns);
    semaphore_destroy(&account->opening);
    private_key_free(account->key);
    text_release(&account->url);
    tls_context_free(account->tls);
    server_config_free(account->source);
    free(account->folder);
    free(account);
}
