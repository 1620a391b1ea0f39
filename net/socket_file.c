#include "net/socket_file.h"

#include <sys/stat.h>
#include <unistd.h>

static bool is_abandoned(const struct address *address)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return false;
    bool refused =
        connect(fd, &address->any, address_size(address)) < 0 && last_error() == -ECONNREFUSED;
    close(fd);
    return refused;
}

static int remove_stale_socket(const struct address *address)
{
    struct stat status;
    if (lstat(address->local.sun_path, &status) < 0)
        return 0;
    if (!S_ISSOCK(status.st_mode))
        return -ENOTSOCK;
    if (!is_abandoned(address))
        return -EADDRINUSE;
    return unlink(address->local.sun_path) < 0 ? last_error() : 0;
}

/* Nobody can connect before the listen, so the mode holds from the start. */
static int create(struct socket_file *file, int fd, mode_t mode)
{
    const char *path = file->address.local.sun_path;
    struct stat status;
    if (bind(fd, &file->address.any, address_size(&file->address)) < 0 || lstat(path, &status) < 0)
        return last_error();
    file->device = status.st_dev;
    file->inode = status.st_ino;
    return (mode && chmod(path, mode) < 0) || listen(fd, UINT16_MAX) < 0 ? last_error() : 0;
}

int socket_file_listen(struct socket_file *file, const char *path, mode_t mode)
{
    *file = (struct socket_file){0};
    if (!address_from_path(&file->address, path))
        return -ENAMETOOLONG;
    TRY(remove_stale_socket(&file->address));
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return last_error();
    int result = create(file, fd, mode);
    if (result == 0)
        return fd;
    socket_file_remove(file);
    close(fd);
    return result;
}

void socket_file_adopt(struct socket_file *file, const char *path)
{
    struct stat status;
    if (address_from_path(&file->address, path) && lstat(path, &status) == 0) {
        file->device = status.st_dev;
        file->inode = status.st_ino;
    }
}

void socket_file_remove(struct socket_file *file)
{
    const char *path = file->address.local.sun_path;
    struct stat status;
    if (file->inode && lstat(path, &status) == 0 && status.st_dev == file->device &&
        status.st_ino == file->inode)
        unlink(path);
    *file = (struct socket_file){0};
}
