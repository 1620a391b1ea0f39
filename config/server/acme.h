/* The settings of automatic certificates. */
#pragma once

#include "config/value/value.h"
#include "config/yaml/section.h"

#define DEFAULT_ACME_DIRECTORY "https://acme-v02.api.letsencrypt.org/directory"

struct external_account_config {
    struct section section;
    const char *key_id; /* NULL for no external account */
    struct slice key;   /* decoded */
};

struct acme_config {
    struct section section;
    struct url directory;
    const char *email, *ca;
    const char *storage; /* never NULL if it is used */
    struct external_account_config external_account;
    bool is_used; /* by some listener */
};

struct acme_names {
    const char **items;
    size_t count;
};

/* A listener's `tls.acme`. */
struct listener_acme_config {
    bool follows_routes;     /* `names` are the hosts of its routes */
    struct acme_names names; /* in lower case, and each once */
};

extern const struct schema acme_schema;
extern const struct value_type value_acme_name, value_acme_directory, value_email;

struct decoder;
struct server_config;

/* Once routes are linked to listeners: fills in the listeners' names, and the storage. */
void acme_config_resolve(struct server_config *config, struct decoder *decoder);
