#include "server/acme/session.h"

#include "http/date.h"
#include "sched/offload.h"
#include "server/acme/jws.h"
#include "server/acme/storage.h"
#include "server/upstream/fetch.h"

#define REQUEST_TIMEOUT_NS (30 * SECOND)
#define NONCE_PAUSE_NS (100 * MILLISECOND)
#define ERROR_PREFIX "urn:ietf:params:acme:error:"

enum { REPLY_LIMIT = 1 << 20, NONCE_TRIES = 8, LONGEST_RETRY_AFTER_S = 7 * 86400 };

static void release_reply(struct acme_reply *reply)
{
    text_release(&reply->body);
    text_release(&reply->location);
    json_decref(reply->json);
    *reply = (struct acme_reply){0};
}

void acme_session_release(struct acme_session *session)
{
    release_reply(&session->reply);
    text_release(&session->nonce);
    json_decref(session->directory);
}

static const char *remedy_for(int error, const json_t *document)
{
    if (acme_string_is(document, "type", ERROR_PREFIX "caa"))
        return "; the name's CAA records must allow this authority";
    if (acme_string_is(document, "type", ERROR_PREFIX "externalAccountRequired"))
        return "; set acme.external_account";
    if (acme_string_is(document, "type", ERROR_PREFIX "invalidContact"))
        return "; check acme.email, or --acme-email";
    return error == ACME_CHALLENGE_FAILED
               ? "; the name's A and AAAA records must lead to this weft, on port 80 or 443"
               : "";
}

int acme_fail_with(struct acme_session *session, int error, const json_t *document)
{
    const char *type = acme_string(document, "type") ?: "error", *colon = strrchr(type, ':');
    return problem_set(&session->problem, error, "the authority says %.40s: %.300s%s",
                       colon ? colon + 1 : type, acme_string(document, "detail") ?: "no reason",
                       remedy_for(error, document));
}

int acme_fail_for_memory(struct acme_session *session)
{
    return problem_set(&session->problem, -ENOMEM, "%s", error_text(-ENOMEM));
}

static int64_t read_retry_after(struct slice value)
{
    uint64_t seconds;
    int64_t time_s;
    if (slice_to_number(value, &seconds))
        return (int64_t)MIN(seconds, LONGEST_RETRY_AFTER_S);
    if (http_date_parse(value, &time_s))
        return MIN(MAX(time_s - acme_now_s(), 0), LONGEST_RETRY_AFTER_S);
    return 0;
}

static int take_reply(struct acme_session *session, struct fetch *fetch, const struct url *url)
{
    const struct http_fields *fields = &fetch->response.fields;
    struct acme_reply *reply = &session->reply;
    struct slice nonce = http_fields_find(fields, SLICE("Replay-Nonce"));
    if (nonce.size > 0) {
        text_release(&session->nonce);
        text_add(&session->nonce, nonce);
    }
    text_add(&reply->location, http_fields_find(fields, SLICE("Location")));
    reply->retry_after_s = read_retry_after(http_fields_find(fields, SLICE("Retry-After")));
    reply->body = fetch->body;
    fetch->body = (struct text){0};
    reply->json = json_loadb(reply->body.data ?: "", reply->body.size, 0, NULL);

    unsigned status = fetch->response.status;
    if (status < 300)
        return 0;
    int error = status == 429 || status >= 500 ? -EBUSY : -ERROR_REFUSED;
    if (acme_string(reply->json, "type"))
        return acme_fail_with(session, error, reply->json);
    return problem_set(&session->problem, error, "%s%.200s answers with status %u", url->authority,
                       url->target, status);
}

static int send_to(struct acme_session *session, const char *method, const struct url *url,
                   struct slice body)
{
    const struct acme_account *account = session->account;
    ARENA(arena, 2048);
    FETCH(fetch, {.method = slice_of(method), .target = slice_of(url->target), .closes = true},
          &arena, fiber_after(REQUEST_TIMEOUT_NS), .body_limit = REPLY_LIMIT, .request_body = body);
    struct http_fields *fields = &fetch.request.fields;
    /* The arena has room for these. */
    IGNORE(http_fields_add(fields, &arena, SLICE("User-Agent"), SLICE("weft/" WEFT_VERSION)));
    if (body.size > 0)
        IGNORE(
            http_fields_add(fields, &arena, SLICE("Content-Type"), SLICE("application/jose+json")));
    int result = url_fetch(url, account->tls, &account->source->dns, &fetch);
    if (result == 0)
        return take_reply(session, &fetch, url);
    return problem_set(&session->problem, result == -ERROR_REFUSED ? -EBUSY : result,
                       "cannot reach %s: %s%s", url->authority, fetch.cause,
                       result == -ERROR_TLS_CERTIFICATE
                           ? "; a private authority needs acme.ca, or --acme-ca"
                           : "");
}

static int send_request(struct acme_session *session, const char *method, const char *url,
                        struct slice body)
{
    release_reply(&session->reply);
    ARENA(arena, 512);
    struct url parts;
    int result = url ? url_parse(slice_of(url), &arena, &parts, &session->problem) : -EINVAL;
    if (result == -ENOMEM)
        return result;
    if (result < 0 || parts.scheme != session->account->config->directory.scheme ||
        parts.location.kind == HOST_UNIX)
        return problem_set(&session->problem, -EPROTO,
                           "the authority gives a URL that cannot be used: %.200s", url ?: "none");
    return send_to(session, method, &parts, body);
}

int acme_get(struct acme_session *session, const char *url)
{
    return send_request(session, "GET", url, SLICE(""));
}

static int obtain_nonce(struct acme_session *session)
{
    if (session->nonce.size == 0)
        TRY(send_request(session, "HEAD", acme_string(session->directory, "newNonce"), SLICE("")));
    return session->nonce.size > 0
               ? 0
               : problem_set(&session->problem, -EPROTO, "the authority gives no nonce");
}

static int post_once(struct acme_session *session, const char *url, const json_t *payload)
{
    TRY(obtain_nonce(session));
    const struct acme_account *account = session->account;
    bool is_known = account->url.size > 0;
    json_auto_t *header =
        json_pack("{s:s, s:s, s:s, s:o}", "alg", "ES256", "nonce", session->nonce.data, "url",
                  url ?: "", is_known ? "kid" : "jwk",
                  is_known ? json_string(account->url.data) : jws_public_key(account->key));
    text_release(&session->nonce);
    json_auto_t *signed_request = jws_sign(header, payload, account->key);
    TEXT(body);
    if (!jws_write_json(signed_request, &body))
        return acme_fail_for_memory(session);
    return send_request(session, "POST", url, text_slice(&body));
}

static bool was_refused_for(const struct acme_session *session, int result, const char *type)
{
    return result == -ERROR_REFUSED && acme_string_is(session->reply.json, "type", type);
}

int acme_post(struct acme_session *session, const char *url, const json_t *payload)
{
    for (unsigned tries = 0; tries < NONCE_TRIES; tries++) {
        int result = post_once(session, url, payload);
        /* The next session creates it anew. */
        if (was_refused_for(session, result, ERROR_PREFIX "accountDoesNotExist")) {
            text_release(&session->account->url);
            return -EBUSY;
        }
        if (!was_refused_for(session, result, ERROR_PREFIX "badNonce"))
            return result;
        TRY(fiber_sleep_until(fiber_after(tries * NONCE_PAUSE_NS)));
    }
    return -EBUSY;
}

static int load_key(void *argument)
{
    struct acme_session *session = argument;
    session->account->key = acme_storage_account_key(session->account->folder, &session->problem);
    return session->account->key ? 0 : -EIO;
}

static json_t *bind_external_account(const struct acme_account *account, const char *url)
{
    const struct external_account_config *external = &account->config->external_account;
    json_auto_t *header =
        json_pack("{s:s, s:s, s:s}", "alg", "HS256", "kid", external->key_id, "url", url);
    json_auto_t *public_key = jws_public_key(account->key);
    return public_key ? jws_sign_with_secret(header, public_key, external->key) : NULL;
}

/* An account that exists keeps its contact, whatever the request to find it says. */
static int update_contact(struct acme_session *session, json_t *contact)
{
    const json_t *known = json_object_get(session->reply.json, "contact");
    if (!contact || !known || json_equal(known, contact))
        return 0;
    json_auto_t *change = json_pack("{s:O}", "contact", contact);
    json_auto_t *url = json_string(session->account->url.data);
    return change && url ? acme_post(session, json_string_value(url), change)
                         : acme_fail_for_memory(session);
}

/* For a key that it knows, the authority answers with the account that it has. */
static int register_account(struct acme_session *session)
{
    struct acme_account *account = session->account;
    const struct acme_config *config = account->config;
    const char *url = acme_string(session->directory, "newAccount");
    if (!account->key)
        TRY(offload(OFFLOAD_DISK, load_key, session));
    json_auto_t *contact = config->email ? json_pack("[s+]", "mailto:", config->email) : NULL;
    json_auto_t *request =
        json_pack("{s:b, s:O*, s:o*}", "termsOfServiceAgreed", true, "contact", contact,
                  "externalAccountBinding",
                  config->external_account.key_id ? bind_external_account(account, url) : NULL);
    if (!request)
        return acme_fail_for_memory(session);
    TRY(acme_post(session, url, request));
    text_release(&account->url);
    text_add(&account->url, text_slice(&session->reply.location));
    if (account->url.size == 0)
        return problem_set(&session->problem, -EPROTO, "the authority gives no account URL");
    return update_contact(session, contact);
}

static int open_now(struct acme_session *session, enum acme_access access)
{
    const struct url *url = &session->account->config->directory;
    TRY(send_to(session, "GET", url, SLICE("")));
    session->directory = json_incref(session->reply.json);
    if (!acme_string(session->directory, "newAccount"))
        return problem_set(&session->problem, -EPROTO, "%s%.200s is not an ACME directory",
                           url->authority, url->target);
    bool needs_account = access == ACME_WITH_ACCOUNT && session->account->url.size == 0;
    return needs_account ? register_account(session) : 0;
}

static int open_unless_failing(struct acme_session *session, enum acme_access access)
{
    struct acme_account *account = session->account;
    int64_t left_s = account->failure.until_s - acme_now_s();
    if (left_s > 0) {
        session->problem = account->failure.problem;
        session->reply.retry_after_s = MIN(left_s, account->failure.retry_after_s);
        return account->failure.error;
    }
    int result = open_now(session, access);
    if (result < 0 && scope_check() == 0) {
        account->failure.retry_after_s = session->reply.retry_after_s;
        account->failure.until_s = acme_now_s() + 1 + session->reply.retry_after_s;
        account->failure.error = result;
        account->failure.problem = session->problem;
    }
    return result;
}

int acme_session_open(struct acme_session *session, enum acme_access access)
{
    TRY(semaphore_acquire(&session->account->opening, NEVER));
    int result = open_unless_failing(session, access);
    semaphore_release(&session->account->opening);
    return result;
}
