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

void user_state_release(struct user_state *user)
{
    struct user_memory *memory = user->memory;
    if (!memory)
        return;
    for (size_t i = 0; i < user->workload->capture_count; i++)
        text_release(&memory->captures[i].text);
    text_release(&memory->detail);
    text_release(&memory->measurements);
    free(memory->rows);
    cookie_jar_release(&memory->jar);
    free(memory);
    user->memory = NULL;
}
