/* An input is read as resolv.conf, and as the hosts file. */
#include "net/dns/hosts.h"
#include "net/dns/search.h"
#include "tests/fuzz/files.h"
#include "tests/fuzz/target.h"

void fuzz_dns_files(struct slice input)
{
    files_offer("/etc/file", input);
    struct dns_search search;
    dns_search_read(&search, "/etc/file");
    REQUIRE(search.ndots <= 15 && strlen(search.domains) < sizeof search.domains);
    for (struct slice rest = slice_of(search.domains), each; (each = dns_search_next(&rest)).size;)
        REQUIRE(!slice_equals(each, SLICE(".")));

    AT_EXIT(dns_answer_free) struct dns_answer answer = {.port = 80};
    REQUIRE(dns_hosts_find("/etc/file", "app.", &answer) == 0);
    for (size_t i = 1; i < answer.count; i++)
        REQUIRE(!dns_same_address(&answer.items[0], &answer.items[i]));
}
