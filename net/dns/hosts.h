/* The hosts file. c-ares 1.18 cannot be given its path, so it is read here. */
#pragma once

#include "net/dns/answer.h"

/* Adds the address of every line that has the name. A missing file has no lines. Yields now and
 * then, since some of these files are long. */
MUST_CHECK int dns_hosts_find(const char *path, const char *name, struct dns_answer *answer);
