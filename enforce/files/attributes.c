#include "enforce/files/attributes.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/xattr.h>

#include "base/path.h"
#include "base/text.h"
#include "enforce/broker/handlers.h"
#include "enforce/files/judge.h"
#include "enforce/files/keep.h"
#include "enforce/files/own.h"

#define NO_ARGUMENT (-1)

/* How one of these calls names its file: by which arguments, and with what flags. */
struct naming {
    int fd;
    int path;
    int flags_argument;
    int flags;
    int rest; /* Where the new values start. */
};

static const struct naming by_path = { NO_ARGUMENT, 0, NO_ARGUMENT, 0, 1 };
static const struct naming by_link = { NO_ARGUMENT, 0, NO_ARGUMENT, AT_SYMLINK_NOFOLLOW, 1 };
static const struct naming by_fd = { 0, NO_ARGUMENT, NO_ARGUMENT, 0, 1 };
static const struct naming by_dir = { 0, 1, NO_ARGUMENT, 0, 2 };
static const struct naming by_dir_flags_3 = { 0, 1, 3, 0, 2 };
static const struct naming by_dir_flags_4 = { 0, 1, 4, 0, 2 };

struct change {
    char detail[XATTR_NAME_MAX + 32];
    bool may_lock_out; /* On a directory, it could take its owner's right to pass through. */
    int (*apply)(const struct object *object, const struct change *change);
    union {
        mode_t mode;
        struct {
            uid_t user;
            gid_t group;
        };
        struct timespec times[2];
        struct {
            char name[XATTR_NAME_MAX + 1];
            const void *value;
            size_t size;
            int flags;
        };
        struct {
            unsigned request;
            struct fsxattr argument;
        };
    };
};

static int find_target(const struct call *call, const struct naming *naming, struct object *ret)
{
    int fd = naming->fd == NO_ARGUMENT ? AT_FDCWD : call_int(call, naming->fd);
    int flags = naming->flags_argument == NO_ARGUMENT ? naming->flags
                                                      : call_int(call, naming->flags_argument);

    if (flags & ~(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH))
        return -EINVAL;
    if (naming->path == NO_ARGUMENT)
        return call_descriptor_object(call, fd, ret);
    return call_object(call, fd, call->args[naming->path], flags, ret);
}

static int change_object(struct call *call, const struct object *object,
                         const struct change *change)
{
    struct audit_event event = { .op = "attr", .path = object->path, .detail = change->detail };

    if (object->anonymous)
        return change->apply(object, change);
    if (change->may_lock_out && path_beneath(call->broker->state_dir, object->path))
        return record_denial(call, event,
                             BUILT_IN_RULE("remit's state must stay within your reach."));
    int r = judge_object(call, object, FILE_ATTR, change->detail, NULL);
    if (r == 0)
        r = keep_attributes(call, object, event);
    if (r == 0)
        r = record_intent(call, event);
    if (r < 0)
        return r;
    r = change->apply(object, change);
    if (r == 0 && object_is(object, S_IFCHR))
        own_refresh(call->broker, &object->stat, object->fd);
    return record_outcome(call, event, r);
}

static int change_named(struct call *call, const struct naming *naming, const struct change *change)
{
    DECLARE_OBJECT(object);
    int r = find_target(call, naming, &object);

    return r < 0 ? r : change_object(call, &object, change);
}

static int apply_mode(const struct object *object, const struct change *change)
{
    if (object_is(object, S_IFLNK))
        return -EOPNOTSUPP;
    return or_errno(chmod(fd_path(object->fd).text, change->mode));
}

static int set_mode(struct call *call, const struct naming *naming)
{
    struct change change = { .apply = apply_mode, .mode = call->args[naming->rest] & ALLPERMS };

    change.may_lock_out = !(change.mode & S_IXUSR);
    snprintf(change.detail, sizeof(change.detail), "mode %04o", change.mode);
    return change_named(call, naming, &change);
}

static int apply_owner(const struct object *object, const struct change *change)
{
    return or_errno(fchownat(object->fd, "", change->user, change->group, AT_EMPTY_PATH));
}

static int set_owner(struct call *call, const struct naming *naming)
{
    int user = call_int(call, naming->rest), group = call_int(call, naming->rest + 1);
    struct change change = { .apply = apply_owner, .user = (uid_t)user, .group = (gid_t)group };

    snprintf(change.detail, sizeof(change.detail), "owner %d:%d", user, group);
    return change_named(call, naming, &change);
}

static int apply_times(const struct object *object, const struct change *change)
{
    return or_errno(utimensat(object->fd, "", change->times, AT_EMPTY_PATH));
}

/* Each of the two times is seconds, then a count of UNIT_NS unless that is zero. */
static int read_times(const struct call *call, uint64_t address, long unit_ns,
                      struct timespec ret[2])
{
    size_t stride = unit_ns ? 2 : 1;
    long words[4] = { 0 };

    int r = address ? call_read(call, address, words, 2 * stride * sizeof(long)) : 0;
    for (size_t i = 0; r == 0 && i < 2; i++) {
        long fraction = unit_ns ? words[i * stride + 1] : 0;

        if (unit_ns > 1 && (fraction < 0 || fraction >= 1000000000 / unit_ns))
            return -EINVAL;
        ret[i] = (struct timespec){ words[i * stride], address ? fraction * unit_ns : UTIME_NOW };
    }
    return r;
}

static int set_times(struct call *call, const struct naming *naming, long unit_ns)
{
    struct change change = { .detail = "times", .apply = apply_times };
    int r = read_times(call, call->args[naming->rest], unit_ns, change.times);

    /* With a directory and a null path, these calls mean the descriptor itself. */
    if (naming->fd != NO_ARGUMENT && call->args[naming->path] == 0 && call_int(call, 0) != AT_FDCWD)
        naming = &by_fd;
    return r < 0 ? r : change_named(call, naming, &change);
}

static int read_xattr_name(const struct call *call, const char *verb, struct change *change)
{
    int r = call_read_string(call, call->args[1], change->name, sizeof(change->name));

    if (r <= 0)
        return r == 0 || r == -ENAMETOOLONG ? -ERANGE : r;
    char *end =
        change->detail + snprintf(change->detail, sizeof(change->detail), "%s xattr ", verb);
    memcpy(end, change->name, (size_t)r + 1);
    return 0;
}

static int apply_xattr(const struct object *object, const struct change *change)
{
    return or_errno(setxattr(fd_path(object->fd).text, change->name, change->value, change->size,
                             change->flags));
}

static int set_xattr(struct call *call, const struct naming *naming)
{
    struct change change = { .apply = apply_xattr,
                             .size = call->args[3],
                             .flags = call_int(call, 4) };

    if (change.size > XATTR_SIZE_MAX)
        return -E2BIG;
    cleanup_free void *value = malloc(change.size + 1);
    int r = value ? read_xattr_name(call, "set", &change) : -ENOMEM;
    if (r == 0)
        r = call_read(call, call->args[2], value, change.size);
    change.value = value;
    change.may_lock_out = r == 0 && str_after(change.name, "system.");
    return r < 0 ? r : change_named(call, naming, &change);
}

static int apply_no_xattr(const struct object *object, const struct change *change)
{
    return or_errno(removexattr(fd_path(object->fd).text, change->name));
}

static int remove_xattr(struct call *call, const struct naming *naming)
{
    struct change change = { .apply = apply_no_xattr };
    int r = read_xattr_name(call, "remove", &change);

    return r < 0 ? r : change_named(call, naming, &change);
}

static int apply_ioctl(const struct object *object, const struct change *change)
{
    if (!object_is(object, S_IFREG) && !object_is(object, S_IFDIR))
        return -ENOTTY;

    cleanup_fd int fd = open(fd_path(object->fd).text, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? negative_errno() : or_errno(ioctl(fd, change->request, &change->argument));
}

int attribute_ioctl(struct call *call)
{
    struct change change = { .detail = "flags",
                             .apply = apply_ioctl,
                             .request = (unsigned)call->args[1] };
    bool classic = change.request == FS_IOC_SETFLAGS;
    int r = call_read(call, call->args[2], &change.argument,
                      classic ? sizeof(int) : sizeof(change.argument));

    /* In a directory that ignores case, ".ENV" would open ".env". */
    if (r == 0 && classic && (change.argument.fsx_xflags & FS_CASEFOLD_FL))
        r = -EOPNOTSUPP;
    return r < 0 ? r : change_named(call, &by_fd, &change);
}

#define ATTRIBUTE_CALLS(X)                      \
    X(chmod, set_mode, &by_path)                \
    X(fchmod, set_mode, &by_fd)                 \
    X(fchmodat, set_mode, &by_dir)              \
    X(fchmodat2, set_mode, &by_dir_flags_3)     \
    X(chown, set_owner, &by_path)               \
    X(lchown, set_owner, &by_link)              \
    X(fchown, set_owner, &by_fd)                \
    X(fchownat, set_owner, &by_dir_flags_4)     \
    X(utime, set_times, &by_path, 0)            \
    X(utimes, set_times, &by_path, 1000)        \
    X(futimesat, set_times, &by_dir, 1000)      \
    X(utimensat, set_times, &by_dir_flags_3, 1) \
    X(setxattr, set_xattr, &by_path)            \
    X(lsetxattr, set_xattr, &by_link)           \
    X(fsetxattr, set_xattr, &by_fd)             \
    X(removexattr, remove_xattr, &by_path)      \
    X(lremovexattr, remove_xattr, &by_link)     \
    X(fremovexattr, remove_xattr, &by_fd)

#define DEFINE_HANDLER(name, function, ...)  \
    static int sys_##name(struct call *call) \
    {                                        \
        return function(call, __VA_ARGS__);  \
    }
#define LIST_HANDLER(name, ...) { #name, sys_##name },

ATTRIBUTE_CALLS(DEFINE_HANDLER)

const struct handler attribute_handlers[] = { ATTRIBUTE_CALLS(LIST_HANDLER){ 0 } };
