#include "corpus/replay/confine.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/array.h"

#define ABI_REFER 2
#define ABI_TRUNCATE 3
#define ACCESS_TRUNCATE (1ULL << 14) /* Newer than the oldest headers that remit builds with. */
#define ACCESS_LOOK \
    (LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR)
#define ACCESS_CHANGE (((LANDLOCK_ACCESS_FS_REFER << 1) - 1) & ~ACCESS_LOOK)

static int landlock_abi(void)
{
    return or_errno(syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION));
}

int confine_probe(void)
{
    return landlock_abi() < ABI_REFER ? -EOPNOTSUPP : 0;
}

static int allow(int ruleset, const char *path, uint64_t access)
{
    cleanup_fd int fd = open(path, O_PATH | O_CLOEXEC);
    struct landlock_path_beneath_attr rule = { .allowed_access = access, .parent_fd = fd };

    if (fd < 0)
        return negative_errno();
    return or_errno(syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0));
}

int confine_writes(const struct confinement *confinement)
{
    static const char *const devices[] = { "/dev/null", "/dev/zero", "/dev/ptmx", "/dev/pts" };
    uint64_t handled = ACCESS_CHANGE | (landlock_abi() >= ABI_TRUNCATE ? ACCESS_TRUNCATE : 0);

    cleanup_fd int ruleset =
        or_errno(syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0));
    if (ruleset < 0)
        return ruleset;

    uint64_t change = handled & ~(LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_BLOCK);
    int r = allow(ruleset, confinement->root, change);
    if (r < 0)
        return r;
    if (confinement->for_lsm) {
        allow(ruleset, "/sys/fs/cgroup", change); /* If either is missing, remit says so. */
        allow(ruleset, "/sys/fs/bpf", change);
    }
    for (size_t i = 0; i < ARRAY_SIZE(devices); i++)
        allow(ruleset, devices[i], LANDLOCK_ACCESS_FS_WRITE_FILE); /* A sandbox may lack some. */
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return negative_errno();
    return or_errno(syscall(SYS_landlock_restrict_self, ruleset, 0));
}
