/* Resumption for a client: the newest session with each server, shared by all workers. The lock is
 * taken when a connection is made, and when a ticket arrives.
 *
 * A session's ID context is a digest of the server's name and address, and is its key here. Only
 * copies go in and out, as OpenSSL spoils a session that is used or whose connection ends badly. */
#include "base/memory.h"
#include "tls/openssl.h"

#include <pthread.h>
#include <sys/socket.h>

enum { ROWS = 256, WAYS = 4, KEY_SIZE = SHA256_DIGEST_LENGTH };

struct tls_sessions {
    pthread_mutex_t lock;
    SSL_SESSION *rows[ROWS][WAYS]; /* by the key's first byte; the newest first */
};

static const unsigned char *key_of(const SSL_SESSION *session)
{
    return SSL_SESSION_get0_id_context(session, &(unsigned){0});
}

static bool has_key(const SSL_SESSION *session, const unsigned char *key)
{
    return session && memcmp(key_of(session), key, KEY_SIZE) == 0;
}

/* The key's position in its row. For a key that is absent, the first empty position, or else the
 * oldest. */
static size_t way_of(SSL_SESSION *const *row, const unsigned char *key)
{
    size_t way = 0;
    while (way < WAYS - 1 && row[way] && !has_key(row[way], key))
        way++;
    return way;
}

static void keep(struct tls_sessions *sessions, const SSL_SESSION *session)
{
    SSL_SESSION *copy = SSL_SESSION_is_resumable(session) ? SSL_SESSION_dup(session) : NULL;
    if (!copy)
        return;
    SSL_SESSION **row = sessions->rows[*key_of(copy)];
    pthread_mutex_lock(&sessions->lock);
    size_t way = way_of(row, key_of(copy));
    SSL_SESSION *replaced = row[way];
    memmove(row + 1, row, way * sizeof(SSL_SESSION *));
    row[0] = copy;
    pthread_mutex_unlock(&sessions->lock);
    SSL_SESSION_free(replaced);
}

static SSL_SESSION *copy_for(struct tls_sessions *sessions, const unsigned char *key)
{
    SSL_SESSION **row = sessions->rows[*key];
    pthread_mutex_lock(&sessions->lock);
    SSL_SESSION *found = row[way_of(row, key)];
    SSL_SESSION *copy = has_key(found, key) ? SSL_SESSION_dup(found) : NULL;
    pthread_mutex_unlock(&sessions->lock);
    return copy;
}

static struct tls_sessions *sessions_of(const SSL *ssl)
{
    return tls_context_of(ssl)->sessions;
}

static int receive_ticket(SSL *ssl, SSL_SESSION *session)
{
    if (SSL_version(ssl) >= TLS1_3_VERSION)
        keep(sessions_of(ssl), session);
    return 0; /* it has taken no reference */
}

static bool make_key(unsigned char key[static KEY_SIZE], int fd, const char *name)
{
    struct {
        struct sockaddr_storage address;
        char name[TLSEXT_MAXLEN_host_name + 1];
    } server;
    memset(&server, 0, sizeof server);
    slice_put(server.name, slice_first(slice_of(name), sizeof server.name));
    socklen_t size = sizeof server.address;
    return getpeername(fd, (struct sockaddr *)&server.address, &size) == 0 &&
           SHA256((unsigned char *)&server, sizeof server, key);
}

int tls_session_offer(SSL *ssl, int fd, const char *name)
{
    unsigned char key[KEY_SIZE];
    if (!sessions_of(ssl))
        return 0;
    if (!make_key(key, fd, name))
        return -ECONNRESET;
    SSL_set_session_id_context(ssl, key, sizeof key);
    SSL_SESSION *session = copy_for(sessions_of(ssl), key);
    bool verifies = SSL_get_verify_mode(ssl) != SSL_VERIFY_NONE;
    if (session && !(verifies && tls_has_expired(SSL_SESSION_get0_peer(session))))
        SSL_set_session(ssl, session);
    SSL_SESSION_free(session);
    return 0;
}

/* So that a server which fails on a session is not offered it again. */
static void forget(struct tls_sessions *sessions, const unsigned char *key)
{
    SSL_SESSION **row = sessions->rows[*key];
    pthread_mutex_lock(&sessions->lock);
    size_t way = way_of(row, key);
    if (has_key(row[way], key)) {
        SSL_SESSION_free(row[way]);
        memmove(row + way, row + way + 1, (WAYS - 1 - way) * sizeof(SSL_SESSION *));
        row[WAYS - 1] = NULL;
    }
    pthread_mutex_unlock(&sessions->lock);
}

void tls_session_conclude(SSL *ssl, int result)
{
    struct tls_sessions *sessions = sessions_of(ssl);
    const SSL_SESSION *session = SSL_get0_session(ssl);
    if (!sessions || !session || result == -ECANCELED)
        return;
    if (result < 0)
        forget(sessions, key_of(session));
    else if (SSL_version(ssl) < TLS1_3_VERSION)
        keep(sessions, session); /* receive_ticket would not hear of a renewed ticket */
}

struct tls_sessions *tls_sessions_create(SSL_CTX *settings)
{
    struct tls_sessions *sessions = must(calloc(1, sizeof *sessions));
    pthread_mutex_init(&sessions->lock, NULL);
    SSL_CTX_set_session_cache_mode(settings, SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL |
                                                 SSL_SESS_CACHE_NO_AUTO_CLEAR);
    SSL_CTX_sess_set_new_cb(settings, receive_ticket);
    return sessions;
}

void tls_sessions_free(struct tls_sessions *sessions)
{
    if (!sessions)
        return;
    for (size_t row = 0; row < ROWS; row++)
        for (size_t way = 0; way < WAYS; way++)
            SSL_SESSION_free(sessions->rows[row][way]);
    pthread_mutex_destroy(&sessions->lock);
    free(sessions);
}
