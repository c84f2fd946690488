/*
 * Puts each name back, from the top down, so that a directory is in its place before anything
 * enters it. Whatever is in the way is first set aside under a temporary name. Then what the run
 * made is removed, and last come contents and attributes.
 */
#include <fcntl.h>
#include <stdio.h>

#include "audit/undo/journal.h"
#include "audit/undo/rebuild.h"
#include "base/path.h"

/* Opens SLOT, whose occupant must be as the survey saw it. */
static int open_occupied(const struct undo *undo, const struct slot *slot, struct dir_entry *ret)
{
    const struct statx *seen = &slot->current->seen, *now = &ret->object.stat;
    int r = slot_open(&undo->model, slot, ret);

    if (r < 0 || !object_exists(&ret->object))
        return r < 0 ? r : -ESTALE;
    if (!slot->current->examined)
        return slot->current->type && !object_is(&ret->object, slot->current->type) ? -ESTALE : 0;
    if (!stat_same_file(seen, now) || ((seen->stx_mode ^ now->stx_mode) & S_IFMT))
        return -ESTALE;
    return S_ISREG(now->stx_mode) && (seen->stx_size != now->stx_size ||
                                      seen->stx_mtime.tv_sec != now->stx_mtime.tv_sec ||
                                      seen->stx_mtime.tv_nsec != now->stx_mtime.tv_nsec)
               ? -ESTALE
               : 0;
}

/* A new name beside SLOT. Whatever is left there at the end is removed. */
static int temporary_beside(struct undo *undo, const struct slot *slot, struct slot **ret)
{
    char path[PATH_MAX], name[NAME_MAX];
    int r = slot_path(&undo->model, slot, path);

    if (r < 0)
        return r;
    snprintf(name, sizeof(name), TEMPORARY_PREFIX "%08x%08x", randombytes_random(),
             randombytes_random());
    path_to_parent(path);
    r = path_join(path, name, path);
    if (r < 0)
        return r;
    *ret = model_slot(&undo->model, path);
    if (!*ret)
        return -ENOMEM;
    (*ret)->wanted = true;
    return 0;
}

static int rename_entry(const struct dir_entry *from, const struct dir_entry *to)
{
    unsigned flags = object_exists(&to->object) ? 0 : RENAME_NOREPLACE;
    int r = or_errno(renameat2(from->directory, from->name, to->directory, to->name, flags));

    /* NFS and some FUSE file systems take no flags. */
    return r == -EINVAL ? or_errno(renameat(from->directory, from->name, to->directory, to->name))
                        : r;
}

/* OP is a rename or a link. If TO is occupied, that is saved and replaced. */
static int move(struct undo *undo, enum change_op op, const struct slot *from,
                const struct slot *to, uint64_t restores)
{
    DECLARE_ENTRY(source);
    DECLARE_ENTRY(target);
    struct change change = {
        .op = op, .path = source.object.path, .to = target.object.path, .restores = restores
    };

    int r = open_occupied(undo, from, &source);
    if (r == 0)
        r = to->current ? open_occupied(undo, to, &target) : slot_open(&undo->model, to, &target);
    if (r == 0 && object_exists(&target.object))
        r = to->current ? journal_keep(undo, &target.object, true) : -EEXIST;
    if (r == 0 && !restores)
        r = journal_keep(undo, &source.object, false);
    if (r == 0)
        r = journal_intend(undo, &change);
    if (r < 0)
        return r;
    return journal_outcome(
        undo, &change,
        op == CHANGE_RENAME ? rename_entry(&source, &target)
                            : or_errno(linkat(undo->proc.own_fds, fd_name(source.object.fd).text,
                                              target.directory, target.name, AT_SYMLINK_FOLLOW)));
}

static int copy_beside(struct undo *undo, const struct node *node, const struct slot *slot,
                       struct slot **ret)
{
    DECLARE_ENTRY(entry);
    int r = temporary_beside(undo, slot, ret);

    if (r == 0)
        r = slot_open(&undo->model, *ret, &entry);
    return r < 0 ? r : rebuild_copy(undo, node, &entry);
}

/* The name to move NODE from; or, if it is one that stays, to link it from. */
static struct slot *find_source(const struct node *node)
{
    for (struct slot *name = node->names; name; name = name->next_name)
        if (name->wanted && slot_differs(name))
            return name;
    return node_home_held(node) ? node_home_held(node) : node->names;
}

static int bring_home(struct undo *undo, struct slot *slot)
{
    const struct node *node = slot->original;
    struct slot *source = find_source(node), *aside = NULL;
    uint64_t restores = source ? 0 : node->id;

    int r = source ? 0 : copy_beside(undo, node, slot, &source);
    if (r == 0 && slot->current) {
        r = temporary_beside(undo, slot, &aside);
        if (r == 0)
            r = move(undo, CHANGE_RENAME, slot, aside, 0);
    }
    if (r < 0)
        return r;
    r = move(undo, slot_differs(source) ? CHANGE_RENAME : CHANGE_LINK, source, slot, restores);
    if (r < 0 && aside && move(undo, CHANGE_RENAME, aside, slot, 0) < 0)
        aside->problem = problem_from_error(r);
    return r;
}

static bool is_surplus(const struct slot *slot)
{
    const struct node *node = slot->current;

    return slot_is_due(slot) && node && !slot->original;
}

static int remove_name(struct undo *undo, const struct slot *slot)
{
    DECLARE_ENTRY(entry);
    int r = open_occupied(undo, slot, &entry);
    bool is_dir = object_is(&entry.object, S_IFDIR);
    struct change change = { .op = CHANGE_DELETE,
                             .path = entry.object.path,
                             .detail = is_dir ? DETAIL_DIRECTORY : NULL };

    /* It failed to go home, and this is all that there is of it. */
    if (!slot->current->created && !node_home_held(slot->current))
        return -EBUSY;
    if (r == 0)
        r = journal_keep(undo, &entry.object, true);
    if (r == 0)
        r = journal_intend(undo, &change);
    return r < 0 ? r
                 : journal_outcome(
                       undo, &change,
                       or_errno(unlinkat(entry.directory, entry.name, is_dir ? AT_REMOVEDIR : 0)));
}

static int remove_surplus(struct undo *undo)
{
    cleanup(slot_list_free) struct slot_list list = { 0 };
    int r = model_sorted(&undo->model, is_surplus, &list);

    for (size_t i = list.count; r == 0 && i-- > 0;) {
        int removed = remove_name(undo, list.items[i].slot);

        if (removed < 0)
            list.items[i].slot->problem = problem_from_error(removed);
    }
    return r;
}

/* A whole new file takes the name in one step, unless that would part it from a link or an owner.
 */
static int restore_node(struct undo *undo, struct node *node)
{
    struct slot *slot = node_home_held(node) ? node_home_held(node) : node->names, *copy = NULL;
    DECLARE_ENTRY(entry);

    int r = open_occupied(undo, slot, &entry);
    if (r < 0)
        return r;
    if (!node->written || entry.object.stat.stx_nlink > 1 ||
        entry.object.stat.stx_uid != geteuid() ||
        faccessat(entry.directory, ".", W_OK, AT_EACCESS) < 0)
        return rebuild_in_place(undo, node, &entry.object);
    r = copy_beside(undo, node, slot, &copy);
    return r < 0 ? r : move(undo, CHANGE_RENAME, copy, slot, node->id);
}

/* From the bottom up, since a directory's old mode may shut the way to what is in it. */
static void restore_nodes(struct undo *undo, bool directories)
{
    for (size_t i = undo->model.node_count; i-- > 0;) {
        struct node *node = undo->model.nodes[i];

        if (!node_is_altered(node) || !node->names || node->problem.obstacle || node->unusable ||
            (node->type == S_IFDIR) != directories)
            continue;
        int r = restore_node(undo, node);
        if (r < 0)
            node->problem = problem_from_error(r);
    }
}

int restore_all(struct undo *undo)
{
    for (size_t i = 0; i < undo->model.slot_count; i++) {
        struct slot *slot = undo->model.slots[i];
        int r = slot_is_due(slot) && slot->original ? bring_home(undo, slot) : 0;

        if (r < 0)
            slot->problem = problem_from_error(r);
    }

    /* First, so that a file which has only the run's links left counts as having one name. */
    int r = remove_surplus(undo);
    if (r < 0)
        return r;
    restore_nodes(undo, false);
    r = remove_surplus(undo);
    if (r == 0)
        restore_nodes(undo, true);
    return r;
}
