#include "server/acme/order.h"

#include "base/log.h"
#include "server/acme/http_challenge.h"
#include "server/acme/jws.h"

#define FIRST_POLL_NS (100 * MILLISECOND)
#define LONGEST_POLL_NS (5 * SECOND)
#define PATIENCE_NS (300 * SECOND)
#define TOKEN_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"

static const char *const challenge_types[] = {
    [ACME_HTTP_01] = "http-01",
    [ACME_TLS_ALPN_01] = "tls-alpn-01",
};

/* Asks until the object at `url` has left that status. It is then the last reply. */
static int await_change(struct acme_session *session, const char *url, const char *status)
{
    uint64_t until_ns = fiber_after(PATIENCE_NS), pause_ns = FIRST_POLL_NS;
    do {
        uint64_t due_ns =
            fiber_after(MAX(pause_ns, (uint64_t)session->reply.retry_after_s * SECOND));
        if (due_ns > until_ns)
            return problem_set(&session->problem, -ETIME, "%.200s is still %s", url, status);
        TRY(fiber_sleep_until(due_ns));
        TRY(acme_post(session, url, NULL));
        pause_ns = MIN(2 * pause_ns, LONGEST_POLL_NS);
    } while (acme_string_is(session->reply.json, "status", status));
    return 0;
}

static json_t *find_challenge(const json_t *authorization, enum acme_challenge type)
{
    const json_t *challenges = json_object_get(authorization, "challenges");
    for (size_t i = 0; i < json_array_size(challenges); i++)
        if (acme_string_is(json_array_get(challenges, i), "type", challenge_types[type]))
            return json_array_get(challenges, i);
    return NULL;
}

static int await_verdict(const struct acme_order *order, struct acme_session *session,
                         const char *authorization_url, const json_t *challenge)
{
    json_auto_t *go_ahead = json_object();
    if (!go_ahead)
        return acme_fail_for_memory(session);
    /* After an interruption, the authority may be at it already. */
    if (acme_string_is(challenge, "status", "pending"))
        TRY(acme_post(session, acme_string(challenge, "url"), go_ahead));
    TRY(await_change(session, authorization_url, "pending"));
    if (acme_string_is(session->reply.json, "status", "valid"))
        return 0;
    json_t *error = json_object_get(find_challenge(session->reply.json, order->challenge), "error");
    return acme_fail_with(session, ACME_CHALLENGE_FAILED, error);
}

static int answer(const struct acme_order *order, struct acme_session *session,
                  const char *authorization_url, const json_t *challenge)
{
    const char *token = acme_string(challenge, "token");
    if (!token || !*token || token[strspn(token, TOKEN_LETTERS)])
        return problem_set(&session->problem, -EPROTO, "the authority gives a malformed token");
    TEXT(proof);
    text_format(&proof, "%s.", token);
    if (!jws_write_thumbprint(session->account->key, &proof))
        return acme_fail_for_memory(session);

    if (order->challenge == ACME_HTTP_01) {
        AT_EXIT(http_challenge_end) struct http_challenge pending = {text_slice(&proof), {0}};
        http_challenge_begin(&pending);
        return await_verdict(order, session, authorization_url, challenge);
    }
    if (tls_slot_begin_challenge(order->slot, text_slice(&proof)) < 0)
        return acme_fail_for_memory(session);
    int result = await_verdict(order, session, authorization_url, challenge);
    tls_slot_end_challenge(order->slot);
    return result;
}

static int authorize(const struct acme_order *order, struct acme_session *session, const char *url)
{
    TRY(acme_post(session, url, NULL));
    json_auto_t *authorization = json_incref(session->reply.json);
    if (acme_string_is(authorization, "status", "valid"))
        return 0;
    const json_t *challenge = find_challenge(authorization, order->challenge);
    if (!challenge)
        return problem_set(&session->problem, ACME_CHALLENGE_FAILED,
                           "the authority does not offer it");
    return answer(order, session, url, challenge);
}

static int place(const struct acme_order *order, struct acme_session *session)
{
    const char *url = acme_string(session->directory, "newOrder");
    const char *replaces = acme_string(session->directory, "renewalInfo") ? order->replaces : NULL;
    json_auto_t *request = json_pack("{s:[{s:s, s:s}], s:s*}", "identifiers", "type", "dns",
                                     "value", order->name, "replaces", replaces);
    if (!request)
        return acme_fail_for_memory(session);
    int result = acme_post(session, url, request);
    /* It may have been replaced already, or be another account's. */
    if (result == -ERROR_REFUSED && json_object_del(request, "replaces") == 0)
        return acme_post(session, url, request);
    return result;
}

static void free_key(struct private_key **key)
{
    private_key_free(*key);
}

static int finalize(const struct acme_order *order, struct acme_session *session,
                    const char *order_url, const char *finalize_url, struct text *pem)
{
    AT_EXIT(free_key) struct private_key *key = private_key_generate();
    TEXT(der);
    json_auto_t *request = key && private_key_write_request(key, order->name, &der)
                               ? json_pack("{s:o}", "csr", jws_encode(text_slice(&der)))
                               : NULL;
    if (!request)
        return acme_fail_for_memory(session);
    TRY(acme_post(session, finalize_url, request));
    if (acme_string_is(session->reply.json, "status", "processing"))
        TRY(await_change(session, order_url, "processing"));
    json_auto_t *finished = json_incref(session->reply.json);
    if (!acme_string_is(finished, "status", "valid"))
        return acme_fail_with(session, -ERROR_REFUSED, json_object_get(finished, "error"));

    TRY(acme_post(session, acme_string(finished, "certificate"), NULL));
    text_add(pem, slice_chop(text_slice(&session->reply.body), '\n'));
    text_add(pem, SLICE("\n"));
    return private_key_write_pem(key, pem) ? 0 : acme_fail_for_memory(session);
}

static int try_challenge(const struct acme_order *order, struct acme_session *session,
                         struct text *pem)
{
    TRY(place(order, session));
    json_auto_t *placed = json_incref(session->reply.json);
    TEXT(url);
    text_add(&url, text_slice(&session->reply.location));
    if (url.size == 0)
        return problem_set(&session->problem, -EPROTO, "the authority gives no order URL");
    if (acme_string_is(placed, "status", "pending")) {
        const json_t *authorizations = json_object_get(placed, "authorizations");
        for (size_t i = 0; i < json_array_size(authorizations); i++)
            TRY(authorize(order, session, json_string_value(json_array_get(authorizations, i))));
        TRY(await_change(session, url.data, "pending"));
    }
    return finalize(order, session, url.data, acme_string(placed, "finalize"), pem);
}

int acme_order_run(struct acme_order *order, struct acme_session *session, struct text *pem)
{
    TRY(acme_session_open(session, ACME_WITH_ACCOUNT));
    int result = try_challenge(order, session, pem);
    if (result == ACME_CHALLENGE_FAILED && session->account->has_cleartext_listener) {
        log_warning("%s failed for %s: %s", challenge_types[order->challenge], order->name,
                    session->problem.text);
        struct acme_order other = *order;
        other.challenge = order->challenge == ACME_HTTP_01 ? ACME_TLS_ALPN_01 : ACME_HTTP_01;
        if ((result = try_challenge(&other, session, pem)) == 0)
            *order = other;
    }
    return result == ACME_CHALLENGE_FAILED ? -ERROR_REFUSED : result;
}

int acme_ask_advice(struct acme_session *session, const char *certificate_id,
                    struct acme_advice *advice)
{
    TRY(acme_session_open(session, ACME_ANONYMOUS));
    const char *base = acme_string(session->directory, "renewalInfo");
    if (!base)
        return 0;
    TEXT(url);
    text_format(&url, "%.*s/%s", SLICE_FORMAT(slice_chop(slice_of(base), '/')), certificate_id);
    TRY(url.failed ? acme_fail_for_memory(session) : acme_get(session, url.data));
    const json_t *window = json_object_get(session->reply.json, "suggestedWindow");
    struct acme_advice given = {.retry_after_s = session->reply.retry_after_s};
    if (!acme_time_parse(acme_string(window, "start"), &given.start_s) ||
        !acme_time_parse(acme_string(window, "end"), &given.end_s))
        return problem_set(&session->problem, -EPROTO, "the authority's window is malformed");
    *advice = given;
    return 0;
}
