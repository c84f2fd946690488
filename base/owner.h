/* A file's owner may lend itself what the mode withholds, as for a file just made with mode 0. */
#pragma once

#include "base/object.h"

/* Adds the mode BITS to FD, seen as FILE. True if it did: then call owner_repay at once. */
bool owner_borrow(int fd, const struct statx *file, mode_t bits);
void owner_repay(int fd, const struct statx *file);

/* Opens FD's own file again, with ACCESS: O_RDONLY or O_RDWR. */
must_check int owner_reopen(const struct proc *proc, int fd, const struct statx *file, int access);
