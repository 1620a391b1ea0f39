#include "tests/fuzz/files.h"

#include "tests/fuzz/target.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <netdb.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static _Thread_local bool sealed;

static struct file {
    const char *path;
    struct slice content;
} files[4];

static size_t file_count;

void files_seal(void)
{
    sealed = true;
}

void files_unseal(void)
{
    sealed = false;
    file_count = 0;
}

void files_offer(const char *path, struct slice content)
{
    REQUIRE(file_count < COUNT_OF(files));
    files[file_count++] = (struct file){path, content};
}

static int open_offered(const char *path)
{
    for (const struct file *file = files + file_count; file-- > files;) {
        if (strcmp(path, file->path) != 0)
            continue;
        int fd = memfd_create("offered", MFD_CLOEXEC);
        REQUIRE(pwrite(fd, file->content.data ?: "", file->content.size, 0) ==
                (ssize_t)file->content.size);
        return fd;
    }
    errno = ENOENT;
    return -1;
}

WRAP(int, open, const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    if (!sealed)
        return __real_open(path, flags, mode);
    REQUIRE((flags & (O_ACCMODE | O_CREAT)) == O_RDONLY);
    return open_offered(path);
}

WRAP(FILE *, fopen, const char *path, const char *mode)
{
    if (!sealed)
        return __real_fopen(path, mode);
    REQUIRE(!strpbrk(mode, "wa+"));
    int fd = open_offered(path);
    return fd < 0 ? NULL : fdopen(fd, mode);
}

WRAP(int, stat, const char *path, struct stat *status)
{
    if (!sealed)
        return __real_stat(path, status);
    int fd = open_offered(path);
    return fd < 0 ? -1 : fstat(fd, status) | close(fd);
}

WRAP(int, access, const char *path, int mode)
{
    return sealed ? __wrap_stat(path, &(struct stat){0}) : __real_access(path, mode);
}

WRAP(int, glob, const char *pattern, int flags, int (*on_error)(const char *, int), glob_t *found)
{
    return sealed ? GLOB_NOMATCH : __real_glob(pattern, flags, on_error, found);
}

WRAP(char *, getenv, const char *name)
{
    if (!sealed)
        return __real_getenv(name);
    return strcmp(name, "PORT") == 0 ? "8080" : strcmp(name, "ODD") == 0 ? "a\r\n\xff: ${" : NULL;
}

WRAP(int, socket, int family, int type, int protocol)
{
    REQUIRE(!sealed);
    return __real_socket(family, type, protocol);
}

WRAP(int, getaddrinfo, const char *host, const char *service, const struct addrinfo *hints,
     struct addrinfo **found)
{
    REQUIRE(!sealed);
    return __real_getaddrinfo(host, service, hints, found);
}
