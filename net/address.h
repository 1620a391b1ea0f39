/* Socket addresses, IPv4 and IPv6. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

#include <arpa/inet.h>
#include <netinet/in.h>

struct address {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    };
};

socklen_t address_size(const struct address *address);
uint16_t address_port(const struct address *address);
void address_set_port(struct address *address, uint16_t port);

/* False unless `host` is an IP address; IPv6 is written without brackets. */
MUST_CHECK bool address_parse(struct address *address, const char *host, uint16_t port);

enum { ADDRESS_TEXT_SIZE = INET6_ADDRSTRLEN + sizeof "[]:65535" };

/* The IP address alone. An IPv4 client of an IPv6 socket is written as IPv4. */
struct slice address_host_text(const struct address *address,
                               char storage[static ADDRESS_TEXT_SIZE]);

/* As 192.0.2.1:80 or [2001:db8::1]:80. */
const char *address_text(const struct address *address, char storage[static ADDRESS_TEXT_SIZE]);

enum { ADDRESS_LIST_LIMIT = 8 };

struct address_list {
    struct address items[ADDRESS_LIST_LIMIT];
    unsigned count;
};

/* Looks a name up, and blocks the thread while it does: it is for set-up. "localhost" is both
 * loopback addresses. Returns 0 or -ERROR_DNS. */
MUST_CHECK int address_resolve(struct address_list *list, const char *host, uint16_t port,
                               struct problem *problem);
