#include "server/acme/storage.h"

#include "base/hash/fingerprint.h"
#include "base/log.h"
#include "base/memory.h"

#include <ctype.h>
#include <fcntl.h>
#include <jansson.h>
#include <limits.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define CERTIFICATE_FILE "certificate.pem"
#define SCHEDULE_FILE "schedule.json"
#define SCHEDULE_LAYOUT "{s:i, s:I, s:I, s:I, s:I}"

enum { SCHEDULE_FORMAT = 1 };

struct path {
    char text[PATH_MAX];
};

/* One that is too long becomes empty, which no system call accepts. */
static struct path join(const char *folder, const char *name)
{
    struct path path;
    if (snprintf(path.text, sizeof path.text, "%s/%s", folder, name) >= (int)sizeof path.text)
        path.text[0] = '\0';
    return path;
}

/* No two URLs give the same name. */
static void add_escaped(struct text *into, const char *part)
{
    for (const unsigned char *at = (const unsigned char *)part; *at; at++)
        if (*at == '/')
            text_add(into, SLICE("_"));
        else
            text_format(into, isalnum(*at) || strchr(".-:", *at) ? "%c" : "%%%02X", *at);
}

char *acme_storage_of_authority(const struct acme_config *config)
{
    struct text path = {0};
    text_format(&path, "%s/acme/", config->storage);
    add_escaped(&path, config->directory.authority);
    add_escaped(&path, config->directory.target);
    return must(path.failed ? NULL : path.data);
}

char *acme_storage_of_name(const char *authority_folder, const char *name)
{
    struct text path = {0};
    text_format(&path, "%s/certificates/%s", authority_folder, name);
    return must(path.failed ? NULL : path.data);
}

static int refuse(struct problem *problem, int error, const char *path)
{
    return problem_set(problem, error,
                       "cannot write %.300s: %s; acme.storage, or --acme-storage, must be a folder "
                       "that weft's user can write to",
                       path, error_text(error));
}

static int make_folders(const char *folder, mode_t mode, struct problem *problem)
{
    struct path path = join(folder, "");
    for (char *slash = path.text; *slash && (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (access(path.text, F_OK) < 0 && mkdir(path.text, mode) < 0 && last_error() != -EEXIST)
            return refuse(problem, last_error(), path.text);
    }
    return 0;
}

int acme_storage_create_for(const struct acme_config *config, uid_t user, gid_t group,
                            struct problem *problem)
{
    struct path path = join(config->storage, "acme");
    if (access(path.text, F_OK) == 0)
        return 0;
    /* The user must be able to pass through the folders above, whatever root's umask is. */
    mode_t mask = umask(022);
    int result = make_folders(config->storage, 0755, problem);
    umask(mask);
    if (result == 0 && (mkdir(path.text, 0700) < 0 || lchown(path.text, user, group) < 0))
        return refuse(problem, last_error(), path.text);
    return result;
}

/* A complete file under a temporary name, which is removed at the end of the block. */
#define DRAFT(name) AT_EXIT(discard) struct path name = {""}

static void discard(struct path *draft)
{
    if (draft->text[0])
        unlink(draft->text);
}

static int write_all(int fd, struct slice bytes)
{
    while (bytes.size > 0) {
        ssize_t size = write(fd, bytes.data, bytes.size);
        if (size < 0)
            return last_error();
        bytes = slice_after(bytes, (size_t)size);
    }
    return fsync(fd) < 0 ? last_error() : 0;
}

static int write_draft(struct path *draft, const char *folder, struct slice bytes,
                       struct problem *problem)
{
    struct path path = join(folder, ".new-XXXXXX");
    int fd = mkostemp(path.text, O_CLOEXEC);
    if (fd < 0)
        return refuse(problem, last_error(), folder);
    *draft = path;
    int result = write_all(fd, bytes);
    close(fd);
    return result < 0 ? refuse(problem, result, folder) : 0;
}

static void sync_folder(const char *folder)
{
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return;
    fsync(fd);
    close(fd);
}

static int publish(const struct path *draft, const char *folder, const char *name,
                   struct problem *problem)
{
    struct path path = join(folder, name);
    if (rename(draft->text, path.text) < 0)
        return refuse(problem, last_error(), path.text);
    sync_folder(folder);
    return 0;
}

static int create_account_key(const char *folder, const char *path, struct problem *problem)
{
    TEXT(pem);
    struct private_key *key = private_key_generate();
    bool is_made = key && private_key_write_pem(key, &pem);
    private_key_free(key);
    if (!is_made)
        return problem_set(problem, -ENOMEM, "cannot make a key");
    DRAFT(draft);
    TRY(write_draft(&draft, folder, text_slice(&pem), problem));
    /* Unlike a rename, this leaves the key of a process that was faster. */
    if (link(draft.text, path) < 0 && last_error() != -EEXIST)
        return refuse(problem, last_error(), path);
    sync_folder(folder);
    return 0;
}

struct private_key *acme_storage_account_key(const char *authority_folder, struct problem *problem)
{
    struct path path = join(authority_folder, "account.pem");
    if (access(path.text, F_OK) < 0 && create_account_key(authority_folder, path.text, problem) < 0)
        return NULL;
    return private_key_load(path.text, problem);
}

int acme_storage_lock(const char *folder, struct problem *problem)
{
    TRY(make_folders(folder, 0700, problem));
    struct path path = join(folder, "lock");
    int fd = open(path.text, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (fd < 0)
        return refuse(problem, last_error(), path.text);
    if (flock(fd, LOCK_EX | LOCK_NB) == 0)
        return fd;
    int error = last_error();
    close(fd);
    return problem_set(problem, error, "cannot lock %.300s: %s", path.text, error_text(error));
}

uint64_t acme_storage_stamp(const char *folder)
{
    return fingerprint_add_stamp(fingerprint_add_stamp(0, join(folder, CERTIFICATE_FILE).text),
                                 join(folder, SCHEDULE_FILE).text);
}

static struct tls_certificate *load(const char *path, const char *name, struct problem *problem)
{
    struct tls_certificate *certificate;
    if (tls_certificate_load(&certificate, &(struct tls_identity){path, NULL}, problem) < 0)
        return NULL;
    if (tls_certificate_covers(certificate, name))
        return certificate;
    tls_certificate_free(certificate);
    problem_set(problem, -EINVAL, "the certificate is for another name");
    return NULL;
}

struct tls_certificate *acme_storage_read_certificate(const char *folder, const char *name)
{
    struct path path = join(folder, CERTIFICATE_FILE);
    if (access(path.text, F_OK) < 0)
        return NULL;
    struct problem problem;
    struct tls_certificate *certificate = load(path.text, name, &problem);
    if (!certificate)
        log_warning("the stored certificate for %s is of no use: %s", name, problem.text);
    return certificate;
}

struct tls_certificate *acme_storage_write_certificate(const char *folder, const char *name,
                                                       struct slice pem, struct problem *problem)
{
    DRAFT(draft);
    if (write_draft(&draft, folder, pem, problem) < 0)
        return NULL;
    struct problem flaw;
    struct tls_certificate *certificate = load(draft.text, name, &flaw);
    if (!certificate)
        problem_set(problem, -EPROTO, "the authority's answer is of no use: %.400s", flaw.text);
    else if (tls_certificate_validity(certificate).until_s <= acme_now_s())
        problem_set(problem, -EPROTO, "the new certificate has expired: is the clock right?");
    else if (publish(&draft, folder, CERTIFICATE_FILE, problem) == 0)
        return certificate;
    tls_certificate_free(certificate);
    return NULL;
}

bool acme_storage_read_schedule(const char *folder, struct acme_schedule *schedule)
{
    json_auto_t *root = json_load_file(join(folder, SCHEDULE_FILE).text, 0, NULL);
    int format;
    json_int_t expires, renew, ask, hold;
    if (json_unpack(root, SCHEDULE_LAYOUT, "format", &format, "expires_at", &expires, "renew_at",
                    &renew, "ask_at", &ask, "hold_until", &hold) < 0 ||
        format != SCHEDULE_FORMAT)
        return false;
    *schedule = (struct acme_schedule){expires, renew, ask, hold};
    return true;
}

int acme_storage_write_schedule(const char *folder, const struct acme_schedule *schedule,
                                struct problem *problem)
{
    json_auto_t *root = json_pack(
        SCHEDULE_LAYOUT, "format", SCHEDULE_FORMAT, "expires_at",
        (json_int_t)schedule->expires_at_s, "renew_at", (json_int_t)schedule->renew_at_s, "ask_at",
        (json_int_t)schedule->ask_at_s, "hold_until", (json_int_t)schedule->hold_until_s);
    char bytes[256];
    size_t size = json_dumpb(root, bytes, sizeof bytes - 1, JSON_INDENT(2));
    if (size == 0 || size >= sizeof bytes)
        return problem_set(problem, -ENOMEM, "%s", error_text(-ENOMEM));
    bytes[size++] = '\n';
    DRAFT(draft);
    TRY(write_draft(&draft, folder, (struct slice){bytes, size}, problem));
    return publish(&draft, folder, SCHEDULE_FILE, problem);
}
