/* Files that a user names. Each is a regular file or a pipe, so that reading it comes to an end. */
#pragma once

#include <sys/stat.h>

#include "base/buf.h"

/* Gives a descriptor. A FIFO that no one opens does not block. -ENODEV: it is a device. */
must_check int input_open(const char *path, struct stat *ret_status);

/*
 * Appends all of it to OUT. -EFBIG: it has more than LIMIT bytes. -ENODATA: it is a pipe that gave
 * nothing, as when its writer failed. RET_STATUS may be NULL.
 */
must_check int input_read(const char *path, size_t limit, struct buf *out, struct stat *ret_status);

/* Why either failed, in words. */
struct input_failure {
    char text[80];
};
struct input_failure input_failure(int error, size_t limit);
