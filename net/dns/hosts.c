#include "net/dns/hosts.h"

#include "sched/fiber.h"

#include <stdio.h>
#include <stdlib.h>

#define BLANKS " \t\r\n"

static int read_line(char *line, struct slice wanted, struct dns_answer *answer)
{
    line[strcspn(line, "#")] = '\0';
    char *rest;
    const char *host = strtok_r(line, BLANKS, &rest);
    struct address address;
    for (const char *name; host && (name = strtok_r(NULL, BLANKS, &rest));)
        if (slice_equals_ignoring_case(slice_chop(slice_of(name), '.'), wanted))
            return address_parse(&address, host, 0) ? dns_answer_add(answer, address) : 0;
    return 0;
}

int dns_hosts_find(const char *path, const char *name, struct dns_answer *answer)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return error_is_shortage(last_error()) ? last_error() : 0;
    char *line = NULL;
    size_t capacity = 0;
    int result = 0;
    while (result == 0 && getline(&line, &capacity, file) >= 0) {
        result = read_line(line, slice_chop(slice_of(name), '.'), answer);
        if (result == 0)
            result = fiber_safepoint();
    }
    free(line);
    fclose(file);
    return result;
}
