#include "load/template/user_state.h"

#include <stdlib.h>

struct user_memory *user_state_memory(struct user_state *user)
{
    size_t count = user->workload->capture_count;
    if (user->memory)
        return user->memory;
    user->memory = calloc(1, sizeof *user->memory + count * sizeof(struct captured));
    if (user->memory && user->shared && cookie_jar_copy(&user->memory->jar, &user->shared->jar) < 0)
        user_state_release(user);
    return user->memory;
}

static struct kept_socket **place_of(struct user_memory *memory, unsigned number)
{
    struct kept_socket **place = &memory->sockets;
    while (*place && (*place)->number != number)
        place = &(*place)->next;
    return place;
}

struct kept_socket *user_state_socket(const struct user_state *user, unsigned number)
{
    return user->memory ? *place_of(user->memory, number) : NULL;
}

void user_state_keep_socket(struct user_state *user, unsigned number, struct kept_socket *socket)
{
    socket->number = number;
    socket->next = user->memory->sockets;
    user->memory->sockets = socket;
}

void user_state_drop_socket(struct user_state *user, unsigned number)
{
    struct kept_socket *socket = user_state_socket(user, number);
    if (!socket)
        return;
    *place_of(user->memory, number) = socket->next;
    socket->release(socket);
}

void user_state_drop_sockets(struct user_state *user)
{
    while (user_state_has_sockets(user))
        user_state_drop_socket(user, user->memory->sockets->number);
}

void user_state_release(struct user_state *user)
{
    struct user_memory *memory = user->memory;
    if (!memory)
        return;
    user_state_drop_sockets(user);
    for (size_t i = 0; i < user->workload->capture_count; i++)
        text_release(&memory->captures[i].text);
    text_release(&memory->detail);
    text_release(&memory->measurements);
    free(memory->rows);
    cookie_jar_release(&memory->jar);
    free(memory);
    user->memory = NULL;
}
