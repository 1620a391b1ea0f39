#include "net/address.h"

#include <netdb.h>
#include <stdio.h>

socklen_t address_size(const struct address *address)
{
    if (address_is_path(address))
        return sizeof address->local;
    return address->any.sa_family == AF_INET ? sizeof address->v4 : sizeof address->v6;
}

uint16_t address_port(const struct address *address)
{
    if (address_is_path(address))
        return 0;
    return ntohs(address->any.sa_family == AF_INET ? address->v4.sin_port : address->v6.sin6_port);
}

void address_set_port(struct address *address, uint16_t port)
{
    *(address->any.sa_family == AF_INET ? &address->v4.sin_port : &address->v6.sin6_port) =
        htons(port);
}

bool address_parse(struct address *address, const char *host, uint16_t port)
{
    *address = (struct address){.v4 = {.sin_family = AF_INET, .sin_port = htons(port)}};
    if (inet_pton(AF_INET, host, &address->v4.sin_addr) == 1)
        return true;
    address->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(port)};
    return inet_pton(AF_INET6, host, &address->v6.sin6_addr) == 1;
}

bool address_from_path(struct address *address, const char *path)
{
    *address = (struct address){.local.sun_family = AF_UNIX};
    if (!*path || strlen(path) >= sizeof address->local.sun_path)
        return false;
    slice_put(address->local.sun_path, slice_of(path));
    return true;
}

struct ip_port address_ip_port(const struct address *address)
{
    if (address_is_path(address))
        return (struct ip_port){0};
    return (struct ip_port){address->any.sa_family == AF_INET ? ip_from_v4(&address->v4.sin_addr)
                                                              : ip_from_v6(&address->v6.sin6_addr),
                            address_port(address)};
}

const char *address_text(const struct address *address, char storage[static ADDRESS_TEXT_SIZE])
{
    struct ip_port end = address_ip_port(address);
    char ip_storage[IP_TEXT_SIZE];
    struct slice host = ip_text(&end.ip, ip_storage);
    if (address_is_path(address))
        snprintf(storage, ADDRESS_TEXT_SIZE, "unix:%s", address->local.sun_path);
    else
        snprintf(storage, ADDRESS_TEXT_SIZE, end.ip.family == IP_V6 ? "[%.*s]:%u" : "%.*s:%u",
                 SLICE_FORMAT(host), end.port);
    return storage;
}

static bool add_literal(struct address_list *list, const char *host, uint16_t port)
{
    bool parsed = address_parse(&list->items[list->count], host, port);
    list->count += parsed;
    return parsed;
}

int address_resolve(struct address_list *list, const char *host, uint16_t port,
                    struct problem *problem)
{
    list->count = 0;
    if (slice_equals_ignoring_case(slice_of(host), SLICE("localhost"))) {
        add_literal(list, "127.0.0.1", port);
        add_literal(list, "::1", port);
        return 0;
    }
    if (add_literal(list, host, port))
        return 0;

    char service[8];
    snprintf(service, sizeof service, "%u", port);
    struct addrinfo *found, hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    int error = getaddrinfo(host, service, &hints, &found);
    if (error)
        return problem_set(problem, -ERROR_DNS, "cannot resolve \"%s\": %s", host,
                           gai_strerror(error));
    for (struct addrinfo *at = found; at && list->count < ADDRESS_LIST_LIMIT; at = at->ai_next)
        if (at->ai_addrlen <= sizeof list->items[0])
            memcpy(&list->items[list->count++], at->ai_addr, at->ai_addrlen);
    freeaddrinfo(found);
    return 0;
}
