#include "server/acme/http_challenge.h"

#include <pthread.h>

#define PREFIX SLICE("/.well-known/acme-challenge/")

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct list challenges;

void http_challenge_begin(struct http_challenge *challenge)
{
    pthread_mutex_lock(&lock);
    list_push(&challenges, &challenge->link);
    pthread_mutex_unlock(&lock);
}

void http_challenge_end(struct http_challenge *challenge)
{
    pthread_mutex_lock(&lock);
    link_remove(&challenge->link);
    pthread_mutex_unlock(&lock);
}

/* Adds the answer to `into`, unless that is NULL. */
static bool find(struct slice target, struct text *into)
{
    struct slice token = slice_after(target, PREFIX.size);
    bool is_found = false;
    pthread_mutex_lock(&lock);
    LIST_FOR_EACH(link, &challenges) {
        struct slice answer = CONTAINER_OF(link, struct http_challenge, link)->key_authorization;
        struct slice rest = answer;
        if ((is_found = slice_equals(slice_split(&rest, '.'), token))) {
            if (into)
                text_add(into, answer);
            break;
        }
    }
    pthread_mutex_unlock(&lock);
    return is_found;
}

bool http_challenge_is_asked(const struct http_head *request)
{
    return slice_starts_with(request->target, PREFIX) && find(request->target, NULL);
}

static int serve(const struct handler *handler, struct exchange *exchange)
{
    (void)handler;
    TEXT(answer);
    struct http_head response = {.status = find(exchange->original.target, &answer) ? 200 : 404};
    return answer.failed ? -ENOMEM
                         : exchange_respond(exchange, &response, TEXT_PLAIN, text_slice(&answer));
}

const struct handler http_challenge_handler = {serve};
