/* Socket addresses, IPv4, IPv6, and the paths of Unix sockets. */
#pragma once

#include "base/error.h"
#include "base/ip.h"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/un.h>

struct address {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
        struct sockaddr_un local;
    };
};

static inline bool address_is_path(const struct address *address)
{
    return address->any.sa_family == AF_UNIX;
}

socklen_t address_size(const struct address *address);

/* A path has port 0, and cannot be given another. */
uint16_t address_port(const struct address *address);
void address_set_port(struct address *address, uint16_t port);

/* False unless `host` is an IP address; IPv6 is written without brackets. */
MUST_CHECK bool address_parse(struct address *address, const char *host, uint16_t port);

/* False if the path is empty, or too long for a socket. */
MUST_CHECK bool address_from_path(struct address *address, const char *path);

/* Zeroes for a path. */
struct ip_port address_ip_port(const struct address *address);

enum { ADDRESS_TEXT_SIZE = sizeof "unix:" + sizeof(struct sockaddr_un) };

/* As 192.0.2.1:80, [2001:db8::1]:80 or unix:/run/weft.sock. */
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
