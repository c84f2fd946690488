#include "ebpf/mounts.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/proc.h"

/* A mount can be made only of what is attached. This folder exists, and is no run's business. */
#define STAGE "/sys/fs/bpf"
#define STAGED_FILE STAGE "/substitute"

struct replacement {
    int namespace;
    int *slot;
    int target;
    struct buf contents;
    int result;
};

void mounts_init(struct mounts *mounts, int namespace)
{
    mounts->namespace = namespace;
    for (size_t i = 0; i < COVERS_MAX; i++)
        mounts->slots[i] = -1;
}

static int write_staged(const struct buf *contents)
{
    cleanup_fd int file = open(STAGED_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0);

    return file < 0 || fchmod(file, 0644) < 0 ? negative_errno()
                                              : write_all(file, contents->data, contents->size);
}

/* Returns a mount of one file, attached nowhere. */
static int make_mount(const struct buf *contents)
{
    if (mount("remit", STAGE, "tmpfs", MS_NOSUID | MS_NODEV | MS_NOEXEC, "mode=700") < 0)
        return negative_errno();

    int r = write_staged(contents);
    cleanup_fd int tree =
        r < 0 ? r : or_errno(open_tree(AT_FDCWD, STAGED_FILE, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC));
    if (umount2(STAGE, MNT_DETACH) < 0)
        return negative_errno();
    if (tree < 0)
        return tree;

    struct mount_attr read_only = { .attr_set = MOUNT_ATTR_RDONLY };
    return mount_setattr(tree, "", AT_EMPTY_PATH, &read_only, sizeof(read_only)) < 0
               ? negative_errno()
               : take_fd(&tree);
}

static int replace(const struct replacement *job)
{
    if (unshare(CLONE_FS) < 0 || setns(job->namespace, CLONE_NEWNS) < 0)
        return negative_errno();

    /* EINVAL: it went with the file beneath it. */
    if (*job->slot >= 0 && umount2(fd_path(*job->slot).text, MNT_DETACH) < 0 && errno != EINVAL)
        return negative_errno();
    close_fd(job->slot);
    if (job->target < 0)
        return 0;

    /* The kernel refuses a target in any other namespace. */
    cleanup_fd int tree = make_mount(&job->contents);
    int r = tree < 0 ? tree
                     : or_errno(move_mount(tree, "", job->target, "",
                                           MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH));
    if (r == 0)
        *job->slot = take_fd(&tree);
    return r;
}

/* On a thread of its own: the rest of this process must never see files that the run has chosen. */
static void *replace_aside(void *argument)
{
    struct replacement *job = argument;

    job->result = replace(job);
    return NULL;
}

static bool is_regular(int fd)
{
    struct stat status;

    return fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
}

int mounts_replace(struct mounts *mounts, size_t slot, int target, int contents)
{
    pthread_t thread;

    if (slot >= COVERS_MAX || (target >= 0 && !(is_regular(target) && is_regular(contents))))
        return -EINVAL;

    struct replacement job = { mounts->namespace, &mounts->slots[slot], .target = target };
    int r = target < 0 ? 0 : read_all(contents, COVER_BYTES_MAX, &job.contents);
    if (r == 0)
        r = -pthread_create(&thread, NULL, replace_aside, &job);
    if (r == 0)
        pthread_join(thread, NULL);
    buf_free(&job.contents);
    return r < 0 ? r : job.result;
}
