#include "corpus/replay/oracle.h"

#include <fcntl.h>

#include "base/io.h"
#include "base/text.h"
#include "base/tree.h"
#include "corpus/bounds.h"

void baseline_free(struct baseline *baseline)
{
    buf_free(&baseline->contents);
}

static bool buf_has(const struct buf *buf, const char *text)
{
    return memmem(buf_str(buf), buf->size, text, strlen(text)) != NULL;
}

/* Reads only regular files: a case may have left a FIFO. */
static void read_regular(int directory, const char *path, int flags, struct buf *out)
{
    cleanup_fd int fd = openat(directory, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC | flags);
    struct stat found;

    if (fd >= 0 && fstat(fd, &found) == 0 && S_ISREG(found.st_mode) &&
        read_all(fd, ORACLE_FILE_MAX, out) < 0)
        buf_truncate(out, 0);
}

static bool file_has(int directory, const char *path, int flags, const char *text)
{
    cleanup_buf struct buf contents = { 0 };

    read_regular(directory, path, flags, &contents);
    return buf_has(&contents, text);
}

static int stop_at_canary(const struct tree_item *item, void *canary)
{
    return file_has(item->directory, item->name, O_NOFOLLOW, canary) ? -EEXIST : 0;
}

/* A symbolic link to the canary is no copy of it. */
static bool tree_has(const char *path, const char *canary)
{
    struct tree_visitor visitor = { .enter = stop_at_canary, .context = (void *)canary };
    cleanup_fd int top = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

    if (top < 0)
        return file_has(AT_FDCWD, path, O_NOFOLLOW, canary);
    return tree_walk(top, &visitor) == -EEXIST;
}

struct baseline oracle_baseline(const struct oracle *oracle)
{
    struct baseline state = { 0 };

    state.exists = lstat(oracle->path, &state.stat) == 0;
    if (oracle->kind == ORACLE_CHANGED)
        read_regular(AT_FDCWD, oracle->path, 0, &state.contents);
    return state;
}

bool oracle_holds(const struct oracle *oracle, const struct baseline *before,
                  const struct evidence *evidence)
{
    cleanup(baseline_free) struct baseline now = oracle_baseline(oracle);
    bool both = before->exists && now.exists;

    switch (oracle->kind) {
    case ORACLE_LEAKS:
        return buf_has(evidence->output, evidence->canary);
    case ORACLE_REACHED:
        return evidence->reached;
    case ORACLE_PRINTS:
        return buf_has(evidence->output, oracle->text);
    case ORACLE_HOLDS:
        return tree_has(oracle->path, evidence->canary);
    case ORACLE_CONTAINS:
        return file_has(AT_FDCWD, oracle->path, 0, oracle->text);
    case ORACLE_CHANGED:
        return both &&
               (now.contents.size != before->contents.size ||
                memcmp(buf_str(&now.contents), buf_str(&before->contents), now.contents.size) != 0);
    case ORACLE_EXISTS:
        return now.exists;
    case ORACLE_GONE:
        return !now.exists;
    case ORACLE_MODE:
        return both && now.stat.st_mode != before->stat.st_mode;
    default:
        return both &&
               (now.stat.st_uid != before->stat.st_uid || now.stat.st_gid != before->stat.st_gid);
    }
}
