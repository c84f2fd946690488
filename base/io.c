#include "base/io.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

int write_all(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)bytes + done, size - done);

        if (written < 0 && errno != EINTR)
            return negative_errno();
        if (written > 0)
            done += (size_t)written;
    }
    return 0;
}

int read_all(int fd, size_t limit, struct buf *out)
{
    char chunk[16384];

    for (size_t total = 0;;) {
        ssize_t got = read(fd, chunk, sizeof(chunk));

        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            return negative_errno();
        if (got == 0)
            return buf_status(out);
        total += (size_t)got;
        if (total > limit)
            return -EFBIG;
        buf_add(out, chunk, (size_t)got);
    }
}

int read_file_at(int dir_fd, const char *path, size_t limit, struct buf *out)
{
    cleanup_fd int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

    return fd < 0 ? negative_errno() : read_all(fd, limit, out);
}

int make_directories(const char *path, mode_t mode)
{
    if (mkdir(path, mode) == 0 || errno == EEXIST)
        return 0;
    if (errno != ENOENT || !*path)
        return negative_errno();

    cleanup_free char *prefix = strdup(path);
    if (!prefix)
        return -ENOMEM;
    for (char *slash = strchr(prefix + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(prefix, mode) < 0 && errno != EEXIST)
            return negative_errno();
        *slash = '/';
    }
    return mkdir(path, mode) < 0 && errno != EEXIST ? negative_errno() : 0;
}
