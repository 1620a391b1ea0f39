/* The search list of resolv.conf(5). Newer versions of c-ares do not tell what they have read of
 * it, so it is read here. */
#pragma once

#include "base/slice.h"

struct dns_search {
    unsigned ndots;
    char domains[2048]; /* with blanks between them; as long as Kubernetes allows */
};

/* A missing file has no lines. */
void dns_search_read(struct dns_search *search, const char *path);

/* Takes the next word off a list with blanks. It is empty at the end. */
struct slice dns_search_next(struct slice *list);
