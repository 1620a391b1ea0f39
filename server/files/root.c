#include "server/files/root.h"

#include "base/error.h"
#include "base/log.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

const struct file_coding_info file_codings[CODING_COUNT] = {
    [CODING_IDENTITY] = {SLICE_INIT("identity"), SLICE_INIT("")},
    [CODING_BROTLI] = {SLICE_INIT("br"), SLICE_INIT(".br")},
    [CODING_ZSTD] = {SLICE_INIT("zstd"), SLICE_INIT(".zst")},
    [CODING_GZIP] = {SLICE_INIT("gzip"), SLICE_INIT(".gz")},
};

void close_descriptor(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}

static bool is_dot_file(struct slice name)
{
    return name.size > 0 && name.data[0] == '.' && !slice_equals(name, SLICE(".well-known"));
}

bool path_has_dot_file(struct slice path)
{
    while (path.size > 0)
        if (is_dot_file(slice_split(&path, '/')))
            return true;
    return false;
}

/* Kubernetes mounts a volume's files as links into a folder whose name begins with two dots. */
static bool links_to_dot_file(struct slice path)
{
    while (path.size > 0) {
        struct slice name = slice_split(&path, '/');
        if (is_dot_file(name) && !(slice_starts_with(name, SLICE("..")) && path.size > 0))
            return true;
    }
    return false;
}

static bool is_secret(const struct file_root *root, struct slice path)
{
    if (!root->is_secret)
        return false;
    for (size_t i = 0; i < CODING_COUNT; i++) {
        struct slice suffix = file_codings[i].suffix;
        struct slice stem = slice_first(path, path.size - MIN(suffix.size, path.size));
        if (slice_equals_ignoring_case(slice_after(path, stem.size), suffix) &&
            root->is_secret(stem))
            return true;
    }
    return false;
}

/* A folder that may not be entered hides even whether the file exists. */
static int failure_of_lookup(const struct file_root *root, int error)
{
    if (error == -EACCES)
        log_warning_limited("no permission to enter %s or a folder in it", root->path);
    bool is_missing = error == -ENOTDIR || error == -ENAMETOOLONG || error == -ELOOP ||
                      error == -EXDEV || error == -EACCES || error == -EINVAL;
    return is_missing ? -ENOENT : error;
}

int root_open(const struct file_root *root)
{
    int fd = open(root->path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? failure_of_lookup(root, last_error()) : fd;
}

static int open_beneath(int root_fd, const char *path, unsigned flags, struct stat *status)
{
    struct open_how how = {.flags = flags | O_CLOEXEC,
                           .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS};
    int fd =
        (int)syscall(SYS_openat2, root_fd, path[0] && path[1] ? path + 1 : ".", &how, sizeof how);
    if (fd < 0)
        return last_error();
    if (fstat(fd, status) == 0)
        return fd;
    int error = last_error();
    close(fd);
    return error;
}

int root_check_support(void)
{
    struct stat status;
    AT_EXIT(close_descriptor) int fd = open_beneath(AT_FDCWD, "/", O_PATH, &status);
    return fd == -ENOSYS || fd == -EPERM ? fd : 0;
}

static int look_at(int root_fd, struct found_file *found)
{
    AT_EXIT(close_descriptor) int fd = open_beneath(root_fd, found->path, O_PATH, &found->status);
    TRY(fd);
    return S_ISREG(found->status.st_mode) || S_ISDIR(found->status.st_mode) ? 0 : -ENOENT;
}

/* The kernel could follow the links, but would refuse every absolute one, and would not say where
 * they lead. No race can get round this, since the result is opened with links forbidden. */
static int resolve_links(const struct file_root *root, struct found_file *found)
{
    char top[PATH_MAX], whole[2 * PATH_MAX], real[PATH_MAX];
    if (!realpath(root->path, top))
        return last_error();
    (void)snprintf(whole, sizeof whole, "%s%s", top, found->path);
    if (!realpath(whole, real))
        return last_error();
    struct slice start = slice_chop(slice_of(top), '/');
    struct slice rest = slice_after(slice_of(real), start.size);
    if (!slice_starts_with(slice_of(real), start) || (rest.size > 0 && rest.data[0] != '/') ||
        links_to_dot_file(rest))
        return -ENOENT;
    *slice_put(found->path, rest) = '\0';
    found->is_secret |= is_secret(root, rest);
    return 0;
}

int root_find(const struct file_root *root, int root_fd, struct slice path,
              struct found_file *found)
{
    if (path.size == 0 || path.size >= sizeof found->path || path_has_dot_file(path))
        return -ENOENT;
    *slice_put(found->path, path) = '\0';
    found->is_secret = is_secret(root, path);
    int result = look_at(root_fd, found);
    if (result == -ELOOP && (result = resolve_links(root, found)) == 0)
        result = look_at(root_fd, found);
    return failure_of_lookup(root, result);
}

/* It may have become a named pipe since it was found, which would block without O_NONBLOCK. */
int root_open_found(int root_fd, struct found_file *found)
{
    mode_t kind = found->status.st_mode & S_IFMT;
    int fd = open_beneath(root_fd, found->path, O_RDONLY | O_NONBLOCK | O_NOCTTY, &found->status);
    if (fd < 0 || (found->status.st_mode & S_IFMT) == kind)
        return fd == -ELOOP || fd == -ENOTDIR ? -ENOENT : fd;
    close(fd);
    return -ENOENT;
}
