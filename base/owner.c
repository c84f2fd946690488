#include "base/owner.h"

#include <fcntl.h>

bool owner_borrow(int fd, const struct statx *file, mode_t bits)
{
    return file->stx_uid == geteuid() && (file->stx_mode & bits) != bits &&
           chmod(fd_path(fd).text, (file->stx_mode & ALLPERMS) | bits) == 0;
}

void owner_repay(int fd, const struct statx *file)
{
    chmod(fd_path(fd).text, file->stx_mode & ALLPERMS);
}

int owner_reopen(const struct proc *proc, int fd, const struct statx *file, int access)
{
    int flags = access | (file->stx_uid == geteuid() ? O_NOATIME : 0);
    int opened = proc_reopen(proc, fd, flags);

    if (opened != -EACCES || !owner_borrow(fd, file, S_IRUSR | (access == O_RDWR ? S_IWUSR : 0)))
        return opened;
    opened = proc_reopen(proc, fd, flags);
    owner_repay(fd, file);
    return opened;
}
