#include "net/dns/dns.h"

#include "net/dns/channel.h"
#include "net/dns/hosts.h"
#include "net/dns/search.h"
#include "sched/fiber.h"
#include "sched/semaphore.h"

#include <arpa/nameser.h>
#include <stdio.h>

enum { LOOKUPS_AT_ONCE = 64, HOSTS_READERS_AT_ONCE = 4 };

/* Some name servers never answer a query for AAAA. */
#define OTHER_FAMILY_WAIT_NS (250 * MILLISECOND)

/* These bound the descriptors in use. */
static struct semaphore hosts_turns, usual_turns, failing_turns;

struct lookup {
    ares_channel channel;
    enum dns_history history;
    struct dns_answer *answer;
};

struct query {
    struct dns_answer *answer;
    sa_family_t family;
    bool pending;
    int status;
};

/* c-ares has lowered `ttl` to that of any CNAME on the way. */
static int add_record(struct dns_answer *answer, struct address address, int ttl)
{
    answer->ttl_ns = MIN(answer->ttl_ns, (uint64_t)MAX(ttl, 0) * SECOND);
    return dns_answer_add(answer, address) < 0 ? ARES_ENOMEM : ARES_SUCCESS;
}

static int read_ipv4(struct dns_answer *answer, const unsigned char *reply, int size)
{
    struct ares_addrttl records[DNS_FAMILY_LIMIT];
    int count = COUNT_OF(records);
    int status = ares_parse_a_reply(reply, size, NULL, records, &count);
    for (int i = 0; status == ARES_SUCCESS && i < count; i++) {
        struct address address = {.v4 = {.sin_family = AF_INET, .sin_addr = records[i].ipaddr}};
        status = add_record(answer, address, records[i].ttl);
    }
    return status;
}

static int read_ipv6(struct dns_answer *answer, const unsigned char *reply, int size)
{
    struct ares_addr6ttl records[DNS_FAMILY_LIMIT];
    int count = COUNT_OF(records);
    int status = ares_parse_aaaa_reply(reply, size, NULL, records, &count);
    for (int i = 0; status == ARES_SUCCESS && i < count; i++) {
        struct address address = {.v6.sin6_family = AF_INET6};
        memcpy(&address.v6.sin6_addr, &records[i].ip6addr, sizeof address.v6.sin6_addr);
        status = add_record(answer, address, records[i].ttl);
    }
    return status;
}

static void replied(void *argument, int status, int timeouts, unsigned char *reply, int size)
{
    (void)timeouts;
    struct query *query = argument;
    if (status == ARES_SUCCESS)
        status = (query->family == AF_INET ? read_ipv4 : read_ipv6)(query->answer, reply, size);
    query->status = status;
    query->pending = false;
}

/* As opposed to being told that there is no such address. */
static bool has_failed(const struct query *query)
{
    return query->status != ARES_SUCCESS && query->status != ARES_ENODATA &&
           query->status != ARES_ENOTFOUND;
}

static int await_replies(struct lookup *lookup, const struct query *a, const struct query *aaaa)
{
    uint64_t until_ns = NEVER;
    int result = 0;
    while (result == 0 && (a->pending || aaaa->pending)) {
        if (until_ns == NEVER && lookup->history == DNS_NEW && lookup->answer->count > 0)
            until_ns = fiber_after(OTHER_FAMILY_WAIT_NS);
        result = dns_channel_turn(lookup->channel, until_ns);
    }
    ares_cancel(lookup->channel);
    return result == -ETIME ? 0 : result;
}

static const char *cause_of(int status)
{
    /* c-ares 1.18 gives this also when every server has answered with an error. */
    if (status == ARES_ECONNREFUSED)
        return "The name servers are down, or answer with an error";
    return ares_strerror(status == ARES_SUCCESS ? ARES_ENODATA : status);
}

/* Returns 1 if the search is over: a failure must not pass for absence, or a name in a later
 * domain would take the traffic. */
static int ask_in_domain(struct lookup *lookup, const char *name, struct slice domain)
{
    char whole[2 * HOST_SIZE];
    snprintf(whole, sizeof whole, "%s%s%.*s", name, domain.size ? "." : "", SLICE_FORMAT(domain));
    struct dns_answer *answer = lookup->answer;
    struct query a = {answer, AF_INET, .pending = true}, aaaa = {answer, AF_INET6, .pending = true};
    ares_query(lookup->channel, whole, ns_c_in, ns_t_a, replied, &a);
    ares_query(lookup->channel, whole, ns_c_in, ns_t_aaaa, replied, &aaaa);
    TRY(await_replies(lookup, &a, &aaaa));

    const struct query *failed = has_failed(&a) ? &a : has_failed(&aaaa) ? &aaaa : NULL;
    answer->unanswered = failed ? failed->family : 0;
    answer->cause = cause_of(failed ? failed->status : a.status);
    return answer->count > 0 || (failed && failed->status != ARES_EBADNAME);
}

static unsigned count_dots(const char *name)
{
    unsigned count = 0;
    for (; *name; name++)
        count += *name == '.';
    return count;
}

/* As resolv.conf(5) has it. ares_search would let the two families end in different domains. */
static int search(struct lookup *lookup, const char *name, const char *resolv_conf)
{
    struct dns_search rules;
    dns_search_read(&rules, resolv_conf);
    bool absolute = name[strlen(name) - 1] == '.';
    bool bare_first = absolute || count_dots(name) >= rules.ndots;
    int over = bare_first ? ask_in_domain(lookup, name, SLICE("")) : 0;
    struct slice domains = slice_of(absolute ? "" : rules.domains);
    for (struct slice domain; !over && (domain = dns_search_next(&domains)).size;)
        over = ask_in_domain(lookup, name, domain);
    if (!over && !bare_first)
        over = ask_in_domain(lookup, name, SLICE(""));
    TRY(over);
    return lookup->answer->count > 0 ? 0 : -ERROR_DNS;
}

static int fail(struct dns_answer *answer, const char *cause)
{
    answer->cause = cause;
    return -ERROR_DNS;
}

static int ask_servers(const struct dns_config *config, const char *name, struct lookup *lookup)
{
    int status = dns_channel_open(&lookup->channel, config);
    if (status != ARES_SUCCESS)
        return fail(lookup->answer, ares_strerror(status));
    int result = search(lookup, name, config->resolv_conf);
    ares_destroy(lookup->channel);
    return result;
}

static int find_at_servers(const struct dns_config *config, const char *name,
                           enum dns_history history, struct dns_answer *answer)
{
    struct semaphore *turns = history == DNS_FAILING ? &failing_turns : &usual_turns;
    TRY(semaphore_acquire(turns, NEVER));
    answer->ttl_ns = config->max_ttl_ns;
    int result = ask_servers(config, name, &(struct lookup){.history = history, .answer = answer});
    answer->ttl_ns = MAX(answer->ttl_ns, config->min_ttl_ns);
    semaphore_release(turns);
    return result;
}

static int find_in_hosts(const struct dns_config *config, const char *name,
                         struct dns_answer *answer)
{
    TRY(semaphore_acquire(&hosts_turns, NEVER));
    answer->ttl_ns = config->hosts_ttl_ns;
    int result = dns_hosts_find(config->hosts_file, name, answer);
    semaphore_release(&hosts_turns);
    return result;
}

static void init_turns(void)
{
    semaphore_init(&hosts_turns, HOSTS_READERS_AT_ONCE);
    semaphore_init(&usual_turns, LOOKUPS_AT_ONCE);
    semaphore_init(&failing_turns, LOOKUPS_AT_ONCE);
}

int dns_lookup(const struct dns_config *config, const char *name, enum dns_history history,
               struct dns_answer *answer)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, init_turns);

    TRY(find_in_hosts(config, name, answer));
    if (answer->count > 0)
        return 0;
    if (config->servers.count == 0 && GIVEN(config, servers))
        return fail(answer, "The name is not in the hosts file");
    return find_at_servers(config, name, history, answer);
}
