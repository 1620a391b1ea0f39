#include "load/template/user_state.h"

#include "load/template/symbol_table.h"

#include <stdlib.h>

struct stanza_memory *stanza_memory(struct stanza *stanza)
{
    size_t count = stanza->workload->vocabulary->captures.count;
    if (!stanza->memory)
        stanza->memory = calloc(1, sizeof *stanza->memory + count * sizeof(struct captured));
    return stanza->memory;
}

void stanza_end(struct stanza *stanza)
{
    struct stanza_memory *memory = stanza->memory;
    if (!memory)
        return;
    for (size_t i = 0; i < stanza->workload->vocabulary->captures.count; i++)
        text_release(&memory->captures[i].text);
    text_release(&memory->detail);
    cookie_jar_release(&memory->jar);
    free(memory);
    stanza->memory = NULL;
}
