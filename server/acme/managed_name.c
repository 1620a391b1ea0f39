#include "server/acme/managed_name.h"

#include "base/log.h"
#include "base/memory.h"
#include "metrics/metric.h"
#include "sched/offload.h"
#include "server/acme/order.h"
#include "server/acme/storage.h"

#include <inttypes.h>
#include <unistd.h>

/* The wall clock may be set, or the machine suspended, during a sleep. */
#define LONGEST_SLEEP_NS (600 * SECOND)

struct managed_name {
    struct component component;
    struct acme_account *account;
    char *name, *folder;
    struct acme_order order;
    struct metric *expiry, *renewal, *failing, *orders;

    struct tls_validity validity; /* zeroes while there is no certificate */
    struct text certificate_id;
    struct acme_schedule schedule;
    uint64_t stamp; /* of the files, when they last agreed with the above */

    int64_t pause_until_s; /* unlike the authority's hold, it ends with the process */
    int64_t obtained_at_s;
    unsigned failures, hasty_renewals; /* in a row */
    struct random random;
};

/* One turn at the authority, with the name's folder locked. */
struct turn {
    struct managed_name *managed;
    struct acme_session session;
    int lock;
    struct text pem;
};

static struct managed_name *managed_name_of(const struct component *component)
{
    return CONTAINER_OF(component, struct managed_name, component);
}

struct tls_slot *managed_name_slot(const struct component *component)
{
    return managed_name_of(component)->order.slot;
}

static void adopt(struct managed_name *managed, struct tls_certificate *certificate)
{
    managed->validity = tls_certificate_validity(certificate);
    managed->schedule = acme_schedule_for(managed->validity, acme_now_s());
    text_release(&managed->certificate_id);
    tls_certificate_write_id(certificate, &managed->certificate_id);
    managed->order.replaces = managed->certificate_id.failed ? NULL : managed->certificate_id.data;
    tls_slot_fill(managed->order.slot, certificate);
}

/* Blocks. Another process may have done the work meanwhile. */
static void read_stored(struct managed_name *managed)
{
    uint64_t stamp = acme_storage_stamp(managed->folder);
    if (stamp == managed->stamp)
        return;
    managed->stamp = stamp;
    struct tls_certificate *certificate =
        acme_storage_read_certificate(managed->folder, managed->name);
    if (certificate)
        adopt(managed, certificate);
    struct acme_schedule stored;
    if (acme_storage_read_schedule(managed->folder, &stored) &&
        stored.expires_at_s == managed->validity.until_s)
        managed->schedule = stored;
}

/* These three run on a thread, while the fiber is parked. */

static int store_schedule(void *argument)
{
    struct turn *turn = argument;
    struct managed_name *managed = turn->managed;
    TRY(acme_storage_write_schedule(managed->folder, &managed->schedule, &turn->session.problem));
    managed->stamp = acme_storage_stamp(managed->folder);
    return 0;
}

static int store_certificate(void *argument)
{
    struct turn *turn = argument;
    struct managed_name *managed = turn->managed;
    struct tls_certificate *certificate = acme_storage_write_certificate(
        managed->folder, managed->name, text_slice(&turn->pem), &turn->session.problem);
    if (!certificate)
        return -ERROR_REFUSED; /* the authority counts each that it issues */
    adopt(managed, certificate);
    return 0;
}

static int lock_and_read(void *argument)
{
    struct turn *turn = argument;
    turn->lock = acme_storage_lock(turn->managed->folder, &turn->session.problem);
    read_stored(turn->managed);
    return MIN(turn->lock, 0);
}

/* What has come from the authority must not be lost to a shutdown. */
static int store(struct turn *turn, int (*run)(void *argument))
{
    SHIELD(storing);
    return offload(OFFLOAD_DISK, run, turn);
}

static void publish(const struct managed_name *managed)
{
    metric_set(managed->expiry, (double)managed->validity.until_s * SECOND);
    metric_set(managed->renewal, (double)managed->schedule.renew_at_s * SECOND);
    metric_set(managed->failing, managed->failures);
}

/* An authority may call each new certificate due at once, and so may a wrong clock. */
static void note_success(struct managed_name *managed)
{
    int64_t now_s = acme_now_s(), life_s = managed->validity.until_s - managed->validity.from_s;
    bool is_hasty = now_s - managed->obtained_at_s <= life_s / 10;
    managed->hasty_renewals = is_hasty ? managed->hasty_renewals + 1 : 0;
    managed->obtained_at_s = now_s;
    managed->pause_until_s =
        now_s + acme_pause_s(is_hasty ? ACME_REFUSAL : ACME_OUTAGE, managed->hasty_renewals,
                             managed->validity, &managed->random);
    metric_count(managed->orders, IO_RESULT_OK);
    log_info("got a certificate for %s, valid until %s", managed->name,
             acme_time_format(managed->validity.until_s).text);
}

static void note_failure(struct turn *turn, int error)
{
    struct managed_name *managed = turn->managed;
    int64_t now_s = acme_now_s(), retry_after_s = turn->session.reply.retry_after_s;
    int64_t pause_s = acme_pause_s(error == -ERROR_REFUSED ? ACME_REFUSAL : ACME_OUTAGE,
                                   managed->failures++, managed->validity, &managed->random);
    /* The present second is partly over. */
    managed->pause_until_s = now_s + 1 + pause_s;
    if (retry_after_s > 0)
        managed->schedule.hold_until_s = now_s + 1 + retry_after_s;
    metric_count(managed->orders, IO_RESULT_ERROR);

    TEXT(meanwhile);
    if (managed->validity.until_s > now_s)
        text_format(&meanwhile, "; the last certificate serves until %s",
                    acme_time_format(managed->validity.until_s).text);
    log_error("cannot get a certificate for %s: %s; trying again in %" PRId64 " s%.*s",
              managed->name,
              turn->session.problem.text[0] ? turn->session.problem.text : error_text(error),
              MAX(pause_s, retry_after_s), SLICE_FORMAT(text_slice(&meanwhile)));
    if (retry_after_s > 0)
        IGNORE(store(turn, store_schedule));
}

static void follow_advice(struct managed_name *managed)
{
    ACME_SESSION(session, managed->account);
    struct acme_advice advice = {0};
    if (managed->order.replaces &&
        acme_ask_advice(&session, managed->order.replaces, &advice) < 0) {
        advice.retry_after_s = session.reply.retry_after_s;
        if (scope_check() == 0)
            log_warning("cannot ask when to renew the certificate for %s: %s", managed->name,
                        session.problem.text);
    }
    acme_schedule_follow(&managed->schedule, &advice, managed->validity, acme_now_s(),
                         &managed->random);
}

static int renew(struct turn *turn)
{
    /* A full disk must show before the authority issues what could not be kept. */
    TRY(store(turn, store_schedule));
    TRY(acme_order_run(&turn->managed->order, &turn->session, &turn->pem));
    TRY(store(turn, store_certificate));
    note_success(turn->managed);
    return 0;
}

static int64_t due_at_s(const struct managed_name *managed)
{
    const struct acme_schedule *schedule = &managed->schedule;
    return MAX(MIN(schedule->renew_at_s, schedule->ask_at_s), schedule->hold_until_s);
}

static int work(struct turn *turn)
{
    struct managed_name *managed = turn->managed;
    int result = offload(OFFLOAD_DISK, lock_and_read, turn);
    int64_t now_s = acme_now_s();
    if (MIN(managed->schedule.renew_at_s, managed->schedule.ask_at_s) > now_s)
        managed->failures = 0; /* another process has done it */
    if (due_at_s(managed) > now_s)
        return 0;
    TRY(result);
    if (managed->schedule.renew_at_s <= now_s)
        TRY(renew(turn));
    managed->failures = 0;
    publish(managed);
    follow_advice(managed);
    if (store(turn, store_schedule) < 0)
        log_warning("%s", turn->session.problem.text);
    return 0;
}

static void take_turn(struct managed_name *managed)
{
    struct turn turn = {managed, {.account = managed->account}, .lock = -1};
    int result = work(&turn);
    if (turn.lock == -EWOULDBLOCK)
        managed->pause_until_s = acme_now_s() + 1;
    else if (result < 0 && scope_check() == 0)
        note_failure(&turn, result);
    publish(managed);
    if (turn.lock >= 0)
        close(turn.lock);
    acme_session_release(&turn.session);
    text_release(&turn.pem);
}

static int sleep_until(int64_t time_s)
{
    for (int64_t left_s; (left_s = time_s - acme_now_s()) > 0;) {
        uint64_t left_ns = (uint64_t)MIN(left_s, (int64_t)(LONGEST_SLEEP_NS / SECOND)) * SECOND;
        TRY(fiber_sleep_until(fiber_after(left_ns - clock_read(CLOCK_REALTIME) % SECOND)));
    }
    return scope_check();
}

/* One that is retired lives on while old requests do, but starts nothing more. */
static int keep_certified(void *argument)
{
    struct managed_name *managed = argument;
    while (!managed->component.retired &&
           sleep_until(MAX(due_at_s(managed), managed->pause_until_s)) == 0 &&
           semaphore_acquire(&managed->account->turns, NEVER) == 0) {
        if (!managed->component.retired)
            take_turn(managed);
        semaphore_release(&managed->account->turns);
    }
    return 0;
}

/* Like an upstream, it comes up whatever befalls its background work. */
static int load(struct component *component)
{
    struct managed_name *managed = managed_name_of(component);
    managed->expiry = METRIC_OPEN(METRIC_ACME_EXPIRY, managed->name);
    managed->renewal = METRIC_OPEN(METRIC_ACME_RENEWAL, managed->name);
    managed->failing = METRIC_OPEN(METRIC_ACME_FAILURES, managed->name);
    managed->orders = METRIC_OPEN(METRIC_ACME_ORDERS, managed->name);
    publish(managed);
    if (managed->schedule.hold_until_s > acme_now_s())
        log_warning("the authority has asked not to hear of %s before %s", managed->name,
                    acme_time_format(managed->schedule.hold_until_s).text);
    else if (managed->validity.until_s == 0)
        log_info("asking %s for a certificate for %s",
                 managed->account->config->directory.authority, managed->name);
    int result =
        supervisor_spawn(component->work, "renewals", keep_certified, managed, 0, PLACEMENT_PINNED);
    if (result < 0)
        log_error("cannot look after the certificate for %s: %s", managed->name,
                  error_text(result));
    return 0;
}

static void release(struct component *component)
{
    struct managed_name *managed = managed_name_of(component);
    metric_close(managed->expiry);
    metric_close(managed->renewal);
    metric_close(managed->failing);
    metric_close(managed->orders);
    text_release(&managed->certificate_id);
    tls_slot_release(managed->order.slot);
    acme_account_release(managed->account);
    free(managed->folder);
    free(managed->name);
}

struct component *managed_name_prepare(struct acme_account *account, const char *name,
                                       const struct component *predecessor)
{
    static const struct component_kind kind = {"acme", load, .release = release};
    struct managed_name *managed = component_create(&kind, sizeof *managed, name);
    managed->account = acme_account_share(account);
    managed->name = must(strdup(name));
    managed->folder = acme_storage_of_name(account->folder, name);
    managed->order = (struct acme_order){
        managed->name, tls_slot_create(name),
        .challenge = account->has_cleartext_listener ? ACME_HTTP_01 : ACME_TLS_ALPN_01};
    managed->random.state = clock_read(CLOCK_REALTIME);
    if (predecessor)
        tls_slot_inherit(managed->order.slot, managed_name_slot(predecessor));
    read_stored(managed);
    return &managed->component;
}
