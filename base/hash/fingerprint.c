#include "base/hash/fingerprint.h"

#include "base/hash/siphash.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

uint64_t fingerprint_add(uint64_t fingerprint, struct slice bytes)
{
    return siphash((struct siphash_key){fingerprint, 0}, bytes);
}

uint64_t fingerprint_add_number(uint64_t fingerprint, uint64_t number)
{
    return fingerprint_add(fingerprint, (struct slice){(const char *)&number, sizeof number});
}

/* Reading a pipe would take what it holds from its real reader. */
static bool is_regular(const char *path, struct stat *status)
{
    return path && stat(path, status) == 0 && S_ISREG(status->st_mode);
}

uint64_t fingerprint_add_file(uint64_t fingerprint, const char *path)
{
    int fd = is_regular(path, &(struct stat){0}) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return fingerprint;
    char block[4096];
    for (ssize_t size; (size = read(fd, block, sizeof block)) > 0;)
        fingerprint = fingerprint_add(fingerprint, (struct slice){block, (size_t)size});
    close(fd);
    return fingerprint;
}

uint64_t fingerprint_add_stamp(uint64_t fingerprint, const char *path)
{
    struct stat status;
    if (!is_regular(path, &status))
        return fingerprint;
    uint64_t facts[] = {status.st_dev, status.st_ino, (uint64_t)status.st_size,
                        (uint64_t)status.st_ctim.tv_sec, (uint64_t)status.st_ctim.tv_nsec};
    return fingerprint_add(fingerprint, (struct slice){(const char *)facts, sizeof facts});
}
