/* An input is a byte of flags, a stored schedule, and then three parts for each reply of the
 * authority: its status, its headers and its body. The flags choose an order or a request for
 * advice, and the challenge. */
#include "base/memory.h"
#include "server/acme/order.h"
#include "server/acme/storage.h"
#include "server/upstream/fetch.h"
#include "tests/fuzz/files.h"
#include "tests/fuzz/target.h"

enum { ASKS_ADVICE = 1, HAS_CLEARTEXT = 2, HAS_EMAIL = 4, REPLACES = 8 };
enum { NOW_S = 1700000000, DAY_S = 86400 };

static struct slice *replies; /* NULL while another target runs */

WRAP(int, url_fetch, const struct url *url, struct tls_context *tls, const struct dns_config *dns,
     struct fetch *fetch)
{
    (void)tls, (void)dns;
    REQUIRE(url->scheme == URL_HTTPS && url->location.kind != HOST_UNIX);
    REQUIRE(is_printable(fetch->request.target, "") && !strchr(url->target, ' '));
    fetch->cause = "No more replies";
    uint64_t status;
    if (!slice_to_number(take_part(replies), &status) || status < 200 || status > 599)
        return -ERROR_CLOSED;
    fetch->response.status = (unsigned)status;
    fetch->response.fields = take_fields(replies, fetch->arena);
    text_add(&fetch->body, take_part(replies));
    return 0;
}

WRAP(int, fiber_sleep_until, uint64_t time_ns)
{
    return replies ? 0 : __real_fiber_sleep_until(time_ns);
}

/* jansson would open the file itself, out of the reach of files.h. */
WRAP(json_t *, json_load_file, const char *path, size_t flags, json_error_t *error)
{
    if (!replies)
        return __real_json_load_file(path, flags, error);
    FILE *file = fopen(path, "re");
    json_t *root = file ? json_loadf(file, flags, error) : NULL;
    if (file)
        fclose(file);
    return root;
}

/* Whatever was stored or advised, a renewal is not put off past the certificate's end. */
static void follow_advice(struct acme_session *session, struct slice stored)
{
    const struct tls_validity validity = {NOW_S - DAY_S, NOW_S + 89 * DAY_S};
    struct acme_schedule schedule = acme_schedule_for(validity, NOW_S);
    files_offer("/name/schedule.json", stored);
    if (acme_storage_read_schedule("/name", &schedule))
        REQUIRE(*acme_time_format(schedule.hold_until_s).text);
    int64_t renew_at_s = schedule.renew_at_s;

    struct acme_advice advice = {0};
    REQUIRE(acme_ask_advice(session, "aXNzdWVy.AQ", &advice) == 0 || *session->problem.text);
    acme_schedule_follow(&schedule, &advice, validity, NOW_S, &(struct random){1});
    REQUIRE(schedule.renew_at_s == renew_at_s || schedule.renew_at_s < validity.until_s);
    REQUIRE(schedule.ask_at_s > NOW_S && schedule.ask_at_s <= NOW_S + 1 + DAY_S);
}

static void place_order(struct acme_session *session, unsigned flags)
{
    struct acme_order order = {"shop.test", tls_slot_create("shop.test"),
                               flags & REPLACES ? "aXNzdWVy.AQ" : NULL,
                               flags & HAS_CLEARTEXT ? ACME_HTTP_01 : ACME_TLS_ALPN_01};
    TEXT(pem);
    if (acme_order_run(&order, session, &pem) == 0)
        REQUIRE(memmem(pem.data, pem.size, "PRIVATE KEY", strlen("PRIVATE KEY")));
    else
        REQUIRE(*session->problem.text);
    tls_slot_release(order.slot);
}

void fuzz_acme(struct slice input)
{
    static struct server_config config = {
        .acme.directory = {URL_HTTPS, {HOST_NAME, 443, "ca.test"}, "ca.test", "/directory"}};
    static struct private_key *key;
    key = key ?: must(private_key_generate());
    unsigned flags = take_byte(&input);
    config.acme.email = flags & HAS_EMAIL ? "ops@shop.test" : NULL;
    struct acme_account account = {.source = &config,
                                   .config = &config.acme,
                                   .has_cleartext_listener = flags & HAS_CLEARTEXT,
                                   .key = key};
    semaphore_init(&account.opening, 1);
    ACME_SESSION(session, &account);

    struct slice stored = take_part(&input);
    replies = &input;
    if (flags & ASKS_ADVICE)
        follow_advice(&session, stored);
    else
        place_order(&session, flags);
    replies = NULL;
    REQUIRE(session.reply.retry_after_s >= 0 && session.reply.retry_after_s <= 7 * DAY_S);
    semaphore_destroy(&account.opening);
    text_release(&account.url);
}
