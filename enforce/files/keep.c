#include "enforce/files/keep.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "audit/undo/bounds.h"
#include "audit/undo/original.h"
#include "base/owner.h"
#include "base/path.h"
#include "base/tree.h"
#include "enforce/announce.h"
#include "enforce/files/own.h"

struct keeper {
    int pack;
    uint64_t cap;
    struct set named;  /* Each object with a record, together with the name in it. */
    struct set stored; /* Those whose contents are saved, or did not fit. */
    uint64_t past_cap;
    int error; /* Why an original could not be stored, once the user has been told. */
};

/* What a change takes from an object. */
enum loss {
    LOSS_NAME,       /* It lives on under another. */
    LOSS_ATTRIBUTES, /* These two reach it under all of its names. */
    LOSS_CONTENTS,
    LOSS_ALL, /* It is deleted, or goes where it may be without notice. */
};

/* One change that is being prepared for. */
struct keeping {
    struct broker *broker;
    struct call *call; /* NULL if ACTOR is known from the start. */
    struct actor actor;
    struct audit_event event;
};

int keep_start(struct broker *broker)
{
    static struct keeper keeper;
    const struct context *context = broker->context;
    uint64_t limit = policy_limits(broker->policy)->originals_bytes.value;

    if (!policy_keeps_anything(broker->policy))
        return 0;
    keeper.cap = limit > 0 ? limit : ORIGINALS_BYTES_DEFAULT;
    keeper.pack = originals_for_writing(context->state_dir, spool_run_id(context->spool));
    if (keeper.pack < 0)
        return keeper.pack;
    broker->keeper = &keeper;
    return 0;
}

struct audit_event keep_mark(struct audit_event event, bool path, bool to)
{
    static const char *const marks[2][2][3] = {
        { { NULL }, { "kept", "to" } },
        { { "kept", "path" }, { "kept", "both" } },
    };

    event.extra = marks[path][to];
    return event;
}

static bool is_kept(const struct broker *broker, const char *path)
{
    return policy_file_rights(broker->policy, &(struct file_query){ .path = path }).kept;
}

static bool is_readable(const struct broker *broker, const char *path)
{
    struct file_query query = { .path = path, .labels = context_labels(broker->context) };

    return policy_file_rights(broker->policy, &query).allowed & FILE_READ;
}

static void tell_past_cap(struct keeper *keeper, const char *path)
{
    struct diag diag = { 0 };

    if (++keeper->past_cap <= PAST_CAP_NAMED_MAX)
        diag_note(&diag,
                  "not kept, so undo cannot restore it: %s would take this run's originals past "
                  "their cap of %" PRIu64 " bytes (`limit originals`)",
                  path, keeper->cap);
    else if (keeper->past_cap == PAST_CAP_NAMED_MAX + 1)
        diag_note(&diag, "more files are past the cap; `remit undo --dry-run` will list them");
    else
        return;
    announce(&diag);
}

static int refuse(struct keeping *keeping, const char *path, int error)
{
    struct broker *broker = keeping->broker;
    struct audit_event event = keeping->event;
    char detail[128];

    snprintf(detail, sizeof(detail), "its original cannot be saved: %s", strerror(-error));
    event.detail = detail;
    record_actor_denial(broker, &keeping->actor, event,
                        is_kept(broker, path)
                            ? policy_keep_rule(broker->policy, &(struct file_query){ .path = path })
                            : BUILT_IN_RULE("Another of this file's names may be kept."));
    if (error != -EACCES && error != broker->keeper->error) {
        struct diag diag = { 0 };

        diag_add_error(&diag, error, "refusing changes whose originals cannot be saved in %s",
                       broker->state_dir);
        announce(&diag);
        broker->keeper->error = error;
    }
    return error;
}

static int store(struct keeping *keeping, int fd, const struct statx *file, bool with_contents,
                 struct original *ret)
{
    const struct keeper *keeper = keeping->broker->keeper;
    int r = original_save(keeper->pack, fd, file, ret);

    if (r < 0 || !with_contents)
        return r;
    cleanup_fd int reader = owner_reopen(&keeping->broker->proc, fd, file, O_RDONLY);
    return reader < 0 ? reader : original_save_contents(keeper->pack, reader, keeper->cap, ret);
}

/* Whether a later file could have both FILE's number and its birth time. */
static bool may_have_twin(const struct statx *file)
{
    return !(file->stx_mask & STATX_BTIME) || file->stx_btime.tv_sec >= time(NULL);
}

/*
 * Once the last name has gone, the key may be another file's. Otherwise it stays, so that a
 * deletion which fails over and over does not use up the cap.
 */
static void remember(struct set *set, const char *key, size_t size, bool may_be_reused)
{
    if (may_be_reused)
        set_remove(set, key, size);
    else
        set_add(set, key, size);
}

/* FD is FILE, which the run did not create. KEPT is whether PATH is under `keep`. */
static int save(struct keeping *keeping, int fd, const struct statx *file, const char *path,
                bool kept, enum loss loss)
{
    struct broker *broker = keeping->broker;
    struct keeper *keeper = broker->keeper;
    char key[sizeof(struct inode_name) + PATH_MAX];
    size_t inode_size = (size_t)(stpcpy(key, inode_name(file).text) - key);
    size_t key_size = (size_t)(stpcpy(key + inode_size, path) - key);
    bool wants_contents = S_ISREG(file->stx_mode) && loss >= LOSS_CONTENTS;
    bool with_contents = wants_contents && !set_has(&keeper->stored, key, inode_size);
    bool is_going = loss == LOSS_ALL && (S_ISDIR(file->stx_mode) || file->stx_nlink == 1);
    bool may_be_reused = is_going && may_have_twin(file);
    struct original original = { 0 };

    if (with_contents || !set_has(&keeper->named, key, key_size)) {
        int r = keeping->actor.exe ? 0 : actor_from_call(keeping->call, &keeping->actor);
        struct audit_event about = { .pid = keeping->actor.pid,
                                     .exe = keeping->actor.exe,
                                     .path = path };

        if (r == 0)
            r = store(keeping, fd, file, with_contents, &original);
        original.unreadable = S_ISREG(file->stx_mode) && !is_readable(broker, path);
        if (r == 0)
            r = original_record(broker->context->spool, &original, about, kept);
        if (r < 0)
            return refuse(keeping, path, r);
        if (original.past_cap)
            tell_past_cap(keeper, path);
    }
    remember(&keeper->named, key, key_size, may_be_reused);
    if (wants_contents)
        remember(&keeper->stored, key, inode_size, may_be_reused);
    return 0;
}

static bool may_need_saving(const struct broker *broker, const struct object *object)
{
    return broker->keeper && object_exists(object) && !object->anonymous && !object->unlinked &&
           !own_has(broker, &object->stat) && !path_beneath(object->path, "/proc") &&
           !path_beneath(object->path, "/sys") && !object_is(object, S_IFBLK) &&
           !object_is(object, S_IFCHR);
}

static int save_if_kept(struct keeping *keeping, const struct object *object, enum loss loss)
{
    if (!may_need_saving(keeping->broker, object))
        return 0;

    /* Nothing short of a search of the disk tells whether one of a file's other names is kept. */
    bool has_other_names = !object_is(object, S_IFDIR) && object->stat.stx_nlink > 1;
    bool kept = is_kept(keeping->broker, object->path);
    return kept || (has_other_names && loss != LOSS_ALL)
               ? save(keeping, object->fd, &object->stat, object->path, kept, loss)
               : 0;
}

static void keeping_free(struct keeping *keeping)
{
    actor_free(&keeping->actor);
}

static int keep_one(struct call *call, const struct object *object, struct audit_event event,
                    enum loss loss)
{
    cleanup(keeping_free) struct keeping keeping = { call->broker, call, .event = event };

    return save_if_kept(&keeping, object, loss);
}

int keep_contents(struct call *call, const struct object *object, struct audit_event event)
{
    return keep_one(call, object, event, LOSS_CONTENTS);
}

int keep_attributes(struct call *call, const struct object *object, struct audit_event event)
{
    return keep_one(call, object, event, LOSS_ATTRIBUTES);
}

int keep_removed(struct call *call, const struct object *object, struct audit_event event)
{
    return keep_one(call, object, event, LOSS_ALL);
}

int keep_replaced(struct broker *broker, const struct actor *actor, const struct object *object)
{
    struct keeping keeping = { broker, NULL, *actor, { .op = "modify", .path = object->path } };

    return save_if_kept(&keeping, object, LOSS_ALL);
}

/* One object on its way from a name to another, and whether it or anything in it is kept there. */
struct passage {
    struct keeping *keeping;
    const char *from, *to;
    bool from_kept, to_kept;
    bool refused;
};

static int save_if_leaving(const struct tree_item *item, void *context)
{
    struct passage *passage = context;
    const struct broker *broker = passage->keeping->broker;
    char from[PATH_MAX], to[PATH_MAX];

    int r = path_join(passage->from, item->relative_path, from);
    if (r < 0)
        return r;
    bool from_kept = is_kept(broker, from);
    bool to_kept = path_join(passage->to, item->relative_path, to) == 0 && is_kept(broker, to);
    passage->from_kept |= from_kept;
    passage->to_kept |= to_kept;
    if (!from_kept || to_kept || own_has(broker, &item->stat))
        return 0;

    cleanup_fd int fd = openat(item->directory, item->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return negative_errno();
    r = save(passage->keeping, fd, &item->stat, from, true, LOSS_ALL);
    passage->refused = r < 0;
    return r;
}

static int save_passing(struct passage *passage, const struct object *object, bool copied)
{
    struct keeping *keeping = passage->keeping;
    struct tree_visitor visitor = { .enter = save_if_leaving, .context = passage };
    bool from_kept = is_kept(keeping->broker, passage->from);
    bool to_kept = is_kept(keeping->broker, passage->to);
    int r = 0;

    passage->from_kept = from_kept;
    passage->to_kept = to_kept;
    if ((from_kept || to_kept) && may_need_saving(keeping->broker, object))
        r = save(keeping, object->fd, &object->stat, object->path, from_kept,
                 from_kept && (copied || !to_kept) ? LOSS_ALL : LOSS_NAME);
    if (r < 0 || !object_is(object, S_IFDIR))
        return r;
    r = tree_walk(object->fd, &visitor);

    /* What the run cannot list it may still open up later, so none of it may leave unsaved. */
    return r == 0 || passage->refused ? r
           : from_kept && !to_kept    ? refuse(keeping, object->path, r)
                                      : 0;
}

int keep_moved(struct call *call, const struct move *move, struct audit_event *event)
{
    cleanup(keeping_free) struct keeping keeping = { call->broker, call, .event = *event };
    struct passage there = { &keeping, .from = move->object->path, .to = move->target->path };
    struct passage back = { &keeping, .from = there.to, .to = there.from };

    if (!call->broker->keeper)
        return 0;
    int r = save_passing(&there, move->object, move->copied);
    if (r == 0)
        r = move->exchanged ? save_passing(&back, move->target, false)
                            : save_if_kept(&keeping, move->target, LOSS_ALL);
    *event = keep_mark(*event, there.from_kept || back.to_kept, there.to_kept || back.from_kept);
    return r;
}
