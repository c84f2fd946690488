#include "audit/undo/journal.h"

#include <fcntl.h>
#include <stdio.h>

#include "audit/fold.h"
#include "audit/spool_file.h"
#include "base/owner.h"
#include "base/path.h"
#include "base/words.h"

static int record_failure(struct undo *undo, enum change_op op, const char *path, int32_t pid,
                          const char *reason)
{
    char detail[128];
    struct audit_event event = {
        .op = "failed", .verdict = "allow", .pid = pid, .path = path, .detail = detail
    };

    snprintf(detail, sizeof(detail), "%s: %s", change_op_names[op], reason);
    return spool_append(undo->journal, &event);
}

static int record_start(struct undo *undo)
{
    const struct number_text user = number_text(getuid());
    const char *const extra[] = { "undoes",  undo->request->run->id, "user", user.text,
                                  "version", REMIT_VERSION,          NULL };
    const struct retraction *retraction = &undo->retraction;
    struct audit_event event = {
        .op = "start",
        .verdict = "allow",
        .pid = getpid(),
        .path = undo->workspace,
        .argv = undo->request->argv,
        .extra = extra,
    };

    int r = spool_append(undo->journal, &event);
    if (r < 0 || !retraction->path)
        return r;
    return record_failure(undo, retraction->op, retraction->path, retraction->pid, "interrupted");
}

/* A failure sticks, in journal_pack. */
static int open_journal(struct undo *undo)
{
    const char *state_dir = undo->request->state_dir;

    if (!undo->journal && undo->store->diag->errors > 0)
        return -EIO;
    if (!undo->journal) {
        int r = spool_create(state_dir, &undo->journal, undo->store->diag);

        if (r == 0)
            r = record_start(undo);
        undo->journal_pack =
            r < 0 ? r : originals_for_writing(state_dir, spool_run_id(undo->journal));
    }
    return undo->journal_pack < 0 ? undo->journal_pack : 0;
}

int journal_keep(struct undo *undo, const struct object *object, bool with_contents)
{
    struct audit_event about = { .pid = getpid(), .path = object->path };
    struct original original;

    int r = open_journal(undo);
    if (r == 0)
        r = original_save(undo->journal_pack, object->fd, &object->stat, &original);
    if (r == 0 && with_contents && object_is(object, S_IFREG)) {
        cleanup_fd int reader = owner_reopen(&undo->proc, object->fd, &object->stat, O_RDONLY);

        r = reader < 0 ? reader
                       : original_save_contents(undo->journal_pack, reader, UINT64_MAX, &original);
    }
    return r < 0 ? r : original_record(undo->journal, &original, about, true);
}

int journal_intend(struct undo *undo, const struct change *change)
{
    const struct number_text id = number_text(change->restores);
    const char *const extra[] = { "kept", change->to ? "both" : "path",
                                  change->restores ? "restores" : NULL, id.text, NULL };
    struct audit_event event = {
        .op = change_op_names[change->op],
        .verdict = "allow",
        .pid = getpid(),
        .path = change->path,
        .to = change->to,
        .detail = change->detail,
        .sha256 = change->sha256,
        .size = change->size,
        .extra = extra,
    };

    int r = open_journal(undo);
    return r < 0 ? r : spool_append(undo->journal, &event);
}

int journal_outcome(struct undo *undo, const struct change *change, int result)
{
    struct change made = *change;

    if (result < 0) {
        /* Without that record, nothing may follow: the next undo asks the disk about the last. */
        int r = record_failure(undo, change->op, change->path, getpid(), strerror(-result));

        if (r < 0) {
            close_fd(&undo->journal_pack);
            undo->journal_pack = r;
        }
        return result;
    }
    made.by_undo = made.path_kept = made.to_kept = true;
    return change_apply(&undo->model, &made);
}

int journal_note(struct undo *undo, const struct change *change)
{
    int r = journal_intend(undo, change);

    return r < 0 ? r : journal_outcome(undo, change, 0);
}

int journal_close(struct undo *undo, int status)
{
    const struct number_text number = number_text((uint64_t)status);
    struct audit_event end = {
        .op = "end",
        .verdict = "allow",
        .path = undo->workspace,
        .detail = undo->journal_pack < 0 ? "a step could not be recorded" : NULL,
        .extra = (const char *const[]){ "status", number.text, NULL },
    };
    char spool[PATH_MAX];

    if (!undo->journal)
        return 0;
    int r = spool_append(undo->journal, &end);
    if (r == 0)
        r = path_join(SPOOL_DIRECTORY, spool_run_id(undo->journal), spool);
    if (r < 0)
        return diag_errno(undo->store->diag, r, "cannot record the end of the undo");
    r = fold_spool(undo->store, spool_run_id(undo->journal), undo->journal, FOLD_FINAL);
    if (r == 0)
        unlinkat(undo->store->dir_fd, spool, 0);
    return r;
}
