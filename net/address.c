#include "net/address.h"

#include <netdb.h>
#include <stdio.h>

socklen_t address_size(const struct address *address)
{
    return address->any.sa_family == AF_INET ? sizeof address->v4 : sizeof address->v6;
}

uint16_t address_port(const struct address *address)
{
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

/* inet_ntop would call printf, once a request. */
static struct slice dotted_quad(const uint8_t bytes[static 4], char *storage)
{
    char *end = storage;
    for (int i = 0; i < 4; i++) {
        if (bytes[i] >= 100)
            *end++ = (char)('0' + bytes[i] / 100);
        if (bytes[i] >= 10)
            *end++ = (char)('0' + bytes[i] / 10 % 10);
        *end++ = (char)('0' + bytes[i] % 10);
        *end++ = '.';
    }
    return (struct slice){storage, (size_t)(end - storage) - 1};
}

struct slice address_host_text(const struct address *address,
                               char storage[static ADDRESS_TEXT_SIZE])
{
    if (address->any.sa_family == AF_INET)
        return dotted_quad((const uint8_t *)&address->v4.sin_addr, storage);
    if (IN6_IS_ADDR_V4MAPPED(&address->v6.sin6_addr))
        return dotted_quad(address->v6.sin6_addr.s6_addr + 12, storage);
    inet_ntop(AF_INET6, &address->v6.sin6_addr, storage, ADDRESS_TEXT_SIZE);
    return slice_of(storage);
}

const char *address_text(const struct address *address, char storage[static ADDRESS_TEXT_SIZE])
{
    char host_storage[ADDRESS_TEXT_SIZE];
    struct slice host = address_host_text(address, host_storage);
    snprintf(storage, ADDRESS_TEXT_SIZE,
             memchr(host.data, ':', host.size) ? "[%.*s]:%u" : "%.*s:%u", SLICE_FORMAT(host),
             address_port(address));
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
