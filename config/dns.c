/* The keys under `dns`. */
#include "config/server_schema.h"

static const struct key dns_keys[] = {{0}};

const struct schema dns_schema = {sizeof(struct dns_config), .keys = dns_keys};
