#include "enforce/files/own.h"

#include "enforce/lsm/link.h"

/*
 * Inode numbers are reused at once, and a birth time is only as fine as the clock's tick. So a
 * file that the run has deleted stays its own only for as long as it has no name.
 */
struct identity {
    uint64_t inode;
    int64_t birth_seconds;
    uint32_t birth_nanoseconds;
    uint32_t device_major;
    uint32_t device_minor;
    uint32_t nameless;
};

static struct identity identify(const struct statx *file)
{
    struct statx_timestamp birth = { 0 };

    if (file->stx_mask & STATX_BTIME)
        birth = file->stx_btime;
    else if (S_ISCHR(file->stx_mode))
        birth = file->stx_ctime; /* A pty has none, and its number goes to the next terminal. */
    return (struct identity){
        .inode = file->stx_ino,
        .birth_seconds = birth.tv_sec,
        .birth_nanoseconds = birth.tv_nsec,
        .device_major = file->stx_dev_major,
        .device_minor = file->stx_dev_minor,
        .nameless = file->stx_nlink == 0,
    };
}

void own_add(struct broker *broker, int fd, const struct statx *file)
{
    struct identity identity = identify(file);

    set_add(&broker->own, &identity, sizeof(identity));
    link_claim(broker, fd);
}

bool own_has(const struct broker *broker, const struct statx *file)
{
    struct identity identity = identify(file);

    return set_has(&broker->own, &identity, sizeof(identity));
}

void own_unlinked(struct broker *broker, const struct statx *file)
{
    struct identity identity = identify(file);

    if (!S_ISDIR(file->stx_mode) && file->stx_nlink > 1)
        return;
    if (set_remove(&broker->own, &identity, sizeof(identity))) {
        identity.nameless = true;
        set_add(&broker->own, &identity, sizeof(identity));
    }
}

void own_refresh(struct broker *broker, const struct statx *before, int fd)
{
    struct statx now;

    if (own_has(broker, before) && stat_fd(fd, &now) == 0)
        own_add(broker, fd, &now);
}
