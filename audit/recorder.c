#include "audit/recorder.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include "audit/fold.h"
#include "audit/recover.h"
#include "audit/spool_file.h"
#include "audit/sql.h"
#include "audit/tree.h"
#include "base/clock.h"
#include "base/io.h"

/* 1 once FD is at end of file, 0 at DEADLINE. */
static int wait_until_done(int fd, int64_t deadline)
{
    for (;;) {
        struct pollfd done = { .fd = fd, .events = POLLIN };
        char ignored[64];

        int r = or_errno(poll(&done, 1, ms_until(deadline)));
        if (r == 0)
            return 0;
        if (r > 0)
            r = or_errno(read(fd, ignored, sizeof(ignored)));
        if (r == 0)
            return 1;
        if (r < 0 && r != -EINTR && r != -EAGAIN)
            return r;
    }
}

/* A commit makes its records durable, so the spool itself is synced only when they are late. */
static int sync_spool(struct store *store, struct spool *spool)
{
    cleanup_fd int directory = openat(store->dir_fd, SPOOL_DIRECTORY, O_RDONLY | O_CLOEXEC);

    if (directory < 0 || fdatasync(spool_fd(spool)) < 0 || fsync(directory) < 0)
        return diag_errno(store->diag, negative_errno(), "cannot sync the spool of run %s",
                          spool_run_id(spool));
    return 0;
}

/* A full disk or a busy store need not end the run: its records are safe in the spool. */
static int fold_if_grown(struct store *store, struct spool *spool, off_t *folded_size)
{
    size_t described = store->diag->text.size;
    unsigned errors = store->diag->errors;
    struct stat status;

    if (fstat(spool_fd(spool), &status) < 0)
        return diag_errno(store->diag, negative_errno(), "cannot read the run's spool");
    if (status.st_size == *folded_size)
        return 0;
    int r = fold_spool(store, spool_run_id(spool), spool, FOLD_LIVE);
    if (r == 0)
        *folded_size = status.st_size;
    if (r != -ENOSPC && r != -EBUSY)
        return r;
    buf_truncate(&store->diag->text, described);
    store->diag->errors = errors;
    return sync_spool(store, spool);
}

static int follow(struct store *store, struct spool *spool, int done_fd)
{
    int64_t deadline = monotonic_ms() + FOLD_FIRST_MS;
    off_t folded_size = 0;
    int r;

    while ((r = wait_until_done(done_fd, deadline)) == 0) {
        deadline = monotonic_ms() + FOLD_INTERVAL_MS;
        r = fold_if_grown(store, spool, &folded_size);
        if (r < 0)
            return r;
    }
    if (r < 0)
        return diag_errno(store->diag, r, "cannot wait for the run to end");
    return fold_spool(store, spool_run_id(spool), spool, FOLD_FINAL);
}

/* A store that could not take the run's records must stop it before it starts. */
static int check_extensible(struct store *store)
{
    cleanup_transaction struct transaction transaction = { 0 };
    struct frontier frontier;
    int r = transaction_read(store, &transaction);

    return r < 0 ? r : tree_load(store, &frontier);
}

int recorder_serve(const char *state_dir, struct spool *spool, int ready_fd, int done_fd,
                   struct diag *diag)
{
    cleanup(store_closep) struct store *store = NULL;
    cleanup_fd int ready = ready_fd;
    char path[sizeof(SPOOL_DIRECTORY "/") + RUN_ID_LENGTH] = SPOOL_DIRECTORY "/";

    int r = store_open(state_dir, STORE_RECORD, &store, diag);
    if (r == 0)
        r = check_extensible(store);
    if (r == 0)
        r = recover_runs(store);
    if (r < 0)
        return r;
    r = write_all(ready, "", 1);
    if (r < 0)
        return diag_errno(diag, r, "cannot tell the run to start");
    close_fd(&ready);

    store->waiting_fd = spool_fd(spool);
    r = follow(store, spool, done_fd);
    if (r < 0) {
        if (sync_spool(store, spool) == 0)
            diag_note(diag, "the records of run %s are kept, and will be sealed at the next start",
                      spool_run_id(spool));
        return r;
    }
    memcpy(path + strlen(path), spool_run_id(spool), RUN_ID_LENGTH);
    unlinkat(store->dir_fd, path, 0);
    return 0;
}
