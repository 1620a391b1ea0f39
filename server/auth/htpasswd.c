#include "server/auth/htpasswd.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/hash/siphash.h"
#include "base/memory.h"
#include "base/strings/encoding.h"
#include "server/auth/password_hash.h"

#include <stdatomic.h>

/* It runs from the last use, so that a user who is at work never queues behind wrong passwords. */
#define REMEMBER_NS (300 * SECOND)

struct user {
    const char *hash; /* NULL if the user is locked */
    unsigned line;
    _Atomic uint64_t password_tag, remembered_until_ns;
};

struct htpasswd {
    struct name_map by_name;
    ARRAY_OF(const char *) hashes;
    struct siphash_key secret;
};

/* As `passwd -l` does it. */
static bool is_locked(struct slice hash)
{
    return slice_equals(hash, SLICE("!")) || slice_equals(hash, SLICE("*")) ||
           slice_starts_with(hash, SLICE("!$"));
}

/* No message shows any of the line but the name, as the rest may be a password. */
static void add_user(struct htpasswd *file, struct slice line, struct position position,
                     const struct route_file_source *source)
{
    bool has_colon = memchr(line.data, ':', line.size);
    struct slice name = slice_trim(slice_split(&line, ':'));
    struct slice hash = slice_trim(slice_split(&line, ':'));
    if (!has_colon || name.size == 0) {
        diagnostics_error(source->diagnostics, position,
                          "this line is not NAME:HASH, as htpasswd writes it");
        return;
    }
    const char *key = must(arena_string(source->arena, name));
    const char *fault = is_locked(hash) ? NULL : password_hash_fault(hash);
    const struct user *earlier = name_map_get(&file->by_name, key);
    if (fault) {
        diagnostics_error(source->diagnostics, position,
                          "the password of \"%.100s\" %s; set it with htpasswd -B", key, fault);
    } else if (earlier) {
        diagnostics_warning(source->diagnostics, position,
                            "\"%.100s\" is on line %u too, and only that line counts", key,
                            earlier->line);
    } else {
        struct user *user = must(arena_array(source->arena, 1, sizeof *user));
        user->line = position.line;
        if (!is_locked(hash))
            user->hash = file->hashes.items[file->hashes.count++] =
                must(arena_string(source->arena, hash));
        name_map_put(&file->by_name, key, user);
    }
}

/* A line ends in LF, CR LF or CR. `rest` ends in a NUL. Each of several files that were joined may
 * have brought a byte order mark. */
static struct slice take_line(struct slice *rest)
{
    if (slice_starts_with(*rest, UTF8_MARK))
        *rest = slice_after(*rest, UTF8_MARK.size);
    struct slice line = slice_first(*rest, strcspn(rest->data, "\r\n"));
    *rest = slice_after(*rest, line.size);
    *rest = slice_after(*rest, slice_starts_with(*rest, SLICE("\r\n")) ? 2 : 1);
    return slice_trim(line);
}

static void parse(void *contents, const struct route_file_source *source)
{
    struct htpasswd *file = contents;
    struct position position = {.source = source->path};
    TEXT(text);
    if (!encoding_decode(source->bytes, &text) || text.failed) {
        diagnostics_error(source->diagnostics, position, "this is not text, as htpasswd writes it");
        return;
    }
    size_t colons = 0, errors_before = source->diagnostics->error_count;
    for (size_t i = 0; i < text.size; i++)
        colons += text.data[i] == ':';
    file->hashes.items = must(arena_array(source->arena, colons, sizeof(const char *)));
    arc4random_buf(&file->secret, sizeof file->secret);

    unsigned number = 0;
    for (struct slice rest = text_slice(&text); rest.size > 0;) {
        struct slice line = take_line(&rest);
        number++;
        if (line.size > 0 && line.data[0] != '#')
            add_user(file, line, (struct position){source->path, number, 1}, source);
    }
    if (file->hashes.count == 0 && source->diagnostics->error_count == errors_before)
        diagnostics_warning(source->diagnostics, position, "it has no user, so nobody gets in");
}

static void release(void *contents)
{
    name_map_release(&((struct htpasswd *)contents)->by_name);
}

const struct route_file_type htpasswd_file = {sizeof(struct htpasswd), parse, release};

static struct user *find_user(const struct login *login)
{
    return (struct user *)name_map_get(&login->file->by_name, login->user);
}

/* The name goes in too, so that equal passwords do not look alike. */
static uint64_t tag_of(const struct login *login)
{
    struct siphash_key key = login->file->secret;
    key.low ^= siphash(key, slice_of(login->user));
    return siphash(key, slice_of(login->password));
}

bool htpasswd_remembers(const struct login *login)
{
    struct user *user = find_user(login);
    uint64_t tag = tag_of(login), now_ns = clock_now();
    if (!user || user->password_tag != tag || user->remembered_until_ns <= now_ns)
        return false;
    /* Seldom written, since all workers read it. */
    if (user->remembered_until_ns < now_ns + REMEMBER_NS - SECOND)
        user->remembered_until_ns = now_ns + REMEMBER_NS;
    return true;
}

/* An unknown name always costs what one and the same real user does, whatever hashes are mixed in
 * the file. */
static int imitate_check(const struct login *login)
{
    const struct htpasswd *file = login->file;
    if (file->hashes.count > 0) {
        size_t index = siphash(file->secret, slice_of(login->user)) % file->hashes.count;
        IGNORE(password_hash_verify(file->hashes.items[index], login->password));
    }
    return -EACCES;
}

int htpasswd_verify(const struct login *login)
{
    struct user *user = find_user(login);
    if (!user || !user->hash)
        return imitate_check(login);
    TRY(password_hash_verify(user->hash, login->password));
    user->password_tag = tag_of(login);
    user->remembered_until_ns = clock_now() + REMEMBER_NS;
    return 0;
}
