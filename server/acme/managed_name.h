/* One name with an automatic certificate: a component that gets the certificate and renews it in
 * the background. The listeners that have the name share it, across reloads too. */
#pragma once

#include "server/acme/account.h"
#include "server/core/component.h"
#include "tls/slot.h"

/* Reads what is stored, and neither writes nor asks anybody. Needs no runtime. Until it has a
 * certificate, as after a change of authority, it presents that of `predecessor`, which may be
 * NULL. */
struct component *managed_name_prepare(struct acme_account *account, const char *name,
                                       const struct component *predecessor);

struct tls_slot *managed_name_slot(const struct component *component);
