#include "enforce/lsm/covers.h"

#include <assert.h>
#include <fcntl.h>

#include "ebpf/bounds.h"
#include "enforce/announce.h"
#include "enforce/net/substitute.h"

static_assert(SUBSTITUTE_COUNT <= COVERS_MAX, "one slot each");

struct cover {
    int original; /* O_PATH; negative unless it is covered. */
    struct statx composed_from;
    struct statx shown;
    bool may_change;
};

struct covers {
    struct cover list[SUBSTITUTE_COUNT];
    bool ever_lifted;
    bool failure_told;
};

static struct cover *find_cover(struct covers *covers, const struct statx *file)
{
    for (size_t i = 0; i < SUBSTITUTE_COUNT; i++)
        if (covers->list[i].original >= 0 && stat_same_file(&covers->list[i].shown, file))
            return &covers->list[i];
    return NULL;
}

/* Replacing a file from outside the namespace removes what is mounted on it. */
static bool is_current(const struct cover *cover, const char *path)
{
    const struct statx *then = &cover->composed_from;
    struct statx shown, now;

    return cover->original >= 0 && statx(AT_FDCWD, path, 0, STATX_INO, &shown) == 0 &&
           stat_same_file(&shown, &cover->shown) && stat_fd(cover->original, &now) == 0 &&
           now.stx_size == then->stx_size && now.stx_ctime.tv_sec == then->stx_ctime.tv_sec &&
           now.stx_ctime.tv_nsec == then->stx_ctime.tv_nsec;
}

static int lift(struct broker *broker, size_t slot)
{
    struct cover *cover = &broker->covers->list[slot];
    int r = cover->original < 0 ? 0 : lsm_uncover(&broker->lsm, slot);

    if (r == 0)
        close_fd(&cover->original);
    return r;
}

static int cover_object(struct broker *broker, size_t slot, struct object *original)
{
    struct cover *cover = &broker->covers->list[slot];
    struct file_rights rights =
        policy_file_rights(broker->policy, &(struct file_query){ .path = original->path });

    /* What the run cannot read needs no cover, and two of the paths may lead to one file. */
    if (!(rights.allowed & FILE_READ) || !object_is(original, S_IFREG) ||
        faccessat(original->fd, "", R_OK, AT_EMPTY_PATH | AT_EACCESS) < 0 ||
        find_cover(broker->covers, &original->stat))
        return 0;

    cleanup_fd int contents = substitute_compose(broker, slot, original);
    cleanup_fd int shown =
        contents < 0 ? contents : lsm_cover(&broker->lsm, slot, original->fd, contents);
    if (shown < 0)
        return shown;
    *cover = (struct cover){
        .original = take_fd(&original->fd),
        .composed_from = original->stat,
        .may_change = (rights.allowed | rights.asked) & FILE_WRITE,
    };
    return stat_fd(shown, &cover->shown);
}

static int renew(struct broker *broker, size_t slot)
{
    const char *path = substitute_path(broker->context, slot);
    DECLARE_OBJECT(original);

    if (!path || is_current(&broker->covers->list[slot], path))
        return 0;
    int r = lift(broker, slot);
    if (r < 0)
        return r;
    int fd = or_errno(open(path, O_PATH | O_CLOEXEC));
    r = fd < 0 ? fd : object_adopt(&original, &broker->proc, fd, NULL);
    if (r == 0)
        r = cover_object(broker, slot, &original);

    /* It is not there for the run either, or has just gone. */
    return r == -ENOENT || (fd < 0 && (r == -ENOTDIR || r == -EACCES || r == -ELOOP)) ? 0 : r;
}

int covers_start(struct broker *broker)
{
    static struct covers covers;
    int r = 0;

    if (!broker->lsm.decides_reads || broker->context->egress < 0)
        return 0;
    if (broker->lsm.view_error < 0)
        return broker->lsm.view_error;
    broker->covers = &covers;
    for (size_t i = 0; i < SUBSTITUTE_COUNT; i++)
        covers.list[i].original = -1;
    for (size_t i = 0; r == 0 && i < SUBSTITUTE_COUNT; i++)
        r = renew(broker, i);
    for (size_t i = 0; r < 0 && i < SUBSTITUTE_COUNT; i++)
        lift(broker, i);
    if (r < 0)
        broker->covers = NULL;
    return r;
}

/* No verdict depends on a cover, so the run goes on without. */
void covers_renew(struct broker *broker)
{
    for (size_t i = 0; broker->covers && i < SUBSTITUTE_COUNT; i++) {
        struct diag diag = { 0 };
        int r = renew(broker, i);

        if (r == 0 || broker->covers->failure_told)
            continue;
        diag_add_error(&diag, r, "the run now sees the host's own %s",
                       substitute_path(broker->context, i));
        announce(&diag);
        broker->covers->failure_told = true;
    }
}

void covers_catch_up(struct broker *broker)
{
    if (broker->covers && broker->covers->ever_lifted)
        covers_renew(broker);
}

bool covers_lift(struct broker *broker, const struct object *found)
{
    const struct cover *cover =
        broker->covers && object_exists(found) ? find_cover(broker->covers, &found->stat) : NULL;

    if (!cover || !cover->may_change)
        return false;
    broker->covers->ever_lifted = true;
    return lift(broker, (size_t)(cover - broker->covers->list)) == 0;
}
