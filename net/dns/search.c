#include "net/dns/search.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { NDOTS_LIMIT = 15 };

struct slice dns_search_next(struct slice *list)
{
    while (list->size && isspace((unsigned char)list->data[0]))
        *list = slice_after(*list, 1);
    struct slice word = {list->data, 0};
    while (word.size < list->size && !isspace((unsigned char)word.data[word.size]))
        word.size++;
    *list = slice_after(*list, word.size);
    return word;
}

static void set_domains(struct dns_search *search, struct slice list)
{
    char *end = search->domains, *limit = end + sizeof search->domains;
    for (struct slice domain;
         (domain = dns_search_next(&list)).size && domain.size + 1 < (size_t)(limit - end);)
        if (!slice_equals(domain, SLICE(".")))
            end = slice_put(slice_put(end, domain), SLICE(" "));
    *end = '\0';
}

static void set_options(struct dns_search *search, struct slice list)
{
    uint64_t ndots;
    for (struct slice option; (option = dns_search_next(&list)).size;)
        if (slice_equals(slice_split(&option, ':'), SLICE("ndots")) &&
            slice_to_number(option, &ndots))
            search->ndots = (unsigned)MIN(ndots, NDOTS_LIMIT);
}

static void read_file(struct dns_search *search, FILE *file)
{
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, file) >= 0;) {
        struct slice rest = {line, strcspn(line, "#;")}, keyword = dns_search_next(&rest);
        if (slice_equals(keyword, SLICE("search")) || slice_equals(keyword, SLICE("domain")))
            set_domains(search, rest);
        else if (slice_equals(keyword, SLICE("options")))
            set_options(search, rest);
    }
    free(line);
}

void dns_search_read(struct dns_search *search, const char *path)
{
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    struct slice own_domain = slice_of(host);
    slice_split(&own_domain, '.');
    set_domains(search, own_domain);
    search->ndots = 1;

    FILE *file = fopen(path, "re");
    if (file) {
        read_file(search, file);
        fclose(file);
    }
    const char *domains = getenv("LOCALDOMAIN"), *options = getenv("RES_OPTIONS");
    if (domains)
        set_domains(search, slice_of(domains));
    if (options)
        set_options(search, slice_of(options));
}
