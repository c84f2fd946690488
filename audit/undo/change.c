#include "audit/undo/change.h"

#include "base/text.h"

/* remit's own copy of checked bytes took the name: a new file, whatever the call was. */
#define DETAIL_VETTED "vetted"

const char *const change_op_names[CHANGE_OP_COUNT] = {
    "create", "modify", "attr", "delete", "rename", "link", "keep", "close", "restored",
};

static void vacate(struct slot *slot)
{
    slot->former = slot->current;
    slot_put(slot, NULL);
}

static mode_t created_type(const char *detail)
{
    return str_equal(detail, DETAIL_DIRECTORY) ? S_IFDIR
           : str_after(detail, DETAIL_SYMLINK) ? S_IFLNK
           : str_equal(detail, "fifo")         ? S_IFIFO
           : str_equal(detail, "socket")       ? S_IFSOCK
                                               : S_IFREG;
}

static int create(struct model *model, struct slot *slot, const struct change *change)
{
    const char *target = str_after(change->detail, DETAIL_SYMLINK);
    mode_t type = created_type(change->detail);
    struct node *node = slot->original;

    /* A directory that is made again stands for the old one, and so may hold what comes later. */
    if (type == S_IFDIR && node && node->type == S_IFDIR && node->original && !node->names) {
        node->attributes_changed = true;
        node->mode = MODE_UNKNOWN;
        slot_put(slot, node);
        return 0;
    }
    node = model_new_node(model, type);
    if (!node)
        return -ENOMEM;
    node->created = true;
    node->unsettled = change->by_undo;
    node->has_digest = target != NULL;
    if (target)
        crypto_hash_sha256(node->sha256, (const uint8_t *)target, strlen(target));
    slot_put(slot, node);
    if (str_equal(change->detail, "unnamed"))
        vacate(slot);
    return 0;
}

static void modify(struct node *node, const struct change *change)
{
    const struct original *original = node->original;

    node->changed_unkept |= !original || !(original->contents.offset || original->past_cap);
    node->written = true;
    node->has_digest = false;
    node->unsettled |= change->by_undo;
}

static void change_attributes(struct node *node, const struct change *change)
{
    const char *mode = str_after(change->detail, DETAIL_MODE);

    node->changed_unkept |= !node->original;
    node->attributes_changed = true;
    /* An access control list sets the mode too, and so does an undo, which gives no detail. */
    if (mode)
        node->mode = (int)strtol(mode, NULL, 8);
    else if (!*change->detail || strstr(change->detail, "xattr system."))
        node->mode = MODE_UNKNOWN;
}

static void expect_digest(struct node *node, const uint8_t *sha256)
{
    node->has_digest = true;
    memcpy(node->sha256, sha256, DIGEST_SIZE);
}

static void settle(struct node *node)
{
    node->attributes_changed = node->unsettled = false;
    node->mode = MODE_UNKNOWN;
}

static void settle_contents(struct node *node)
{
    node->written = false;
    if (node->original && node->original->contents.offset)
        expect_digest(node, node->original->contents.sha256);
}

static int keep(struct model *model, struct slot *slot, const struct change *change)
{
    const struct original *original = change->original;

    model_add_hard_link(model, slot, &original->inode);
    if (change->by_undo)
        return 0;
    struct node *node = model_occupant(model, slot);
    if (!node || node->created)
        return node ? 0 : -ENOMEM;

    bool is_first = !node->original;
    if (is_first) {
        node->original = malloc(sizeof(*original));
        if (!node->original)
            return -ENOMEM;
        *node->original = *original;
        node->id = change->seq;
        node->type = original->mode & S_IFMT;
        node->mode = (int)(original->mode & ALLPERMS);
    } else if (!node->original->contents.offset && !node->original->past_cap) {
        node->original->contents = original->contents;
        node->original->past_cap = original->past_cap;
    }
    if (original->contents.offset && !node->written)
        expect_digest(node, original->contents.sha256);
    return is_first ? model_index(model, node) : 0;
}

/* A fresh copy of NODE's original stands for it from now on. */
static void revive(struct node *node)
{
    while (node->names)
        slot_put(node->names, NULL);
    for (struct slot *child = node->children; child; child = child->next_child)
        slot_put(child, NULL);
    settle(node);
    settle_contents(node);
    node->examined = false;
    node->attributes_changed = node->type == S_IFDIR; /* They wait until it has been filled. */
}

static int move(struct model *model, struct slot *from, const struct change *change)
{
    bool is_exchange = str_equal(change->detail, DETAIL_EXCHANGE);
    struct node *revived = change->restores ? model_find_id(model, change->restores) : NULL;
    struct node *node = change->op == CHANGE_LINK && !from->current && from->former
                            ? from->former
                            : model_occupant(model, from);
    struct slot *to = model_slot(model, change->to);
    struct node *other = to && is_exchange ? model_occupant(model, to) : NULL;

    if (!node || !to || (is_exchange && !other))
        return -ENOMEM;
    to->kept |= change->to_kept;
    node->left_keep |= change->path_kept && !change->to_kept;
    if (other)
        other->left_keep |= change->to_kept && !change->path_kept;
    if (change->op == CHANGE_RENAME)
        slot_put(from, other);
    if (str_equal(change->detail, DETAIL_VETTED))
        return create(model, to, change);
    if (revived)
        revive(revived);
    slot_put(to, revived ? revived : node);
    return 0;
}

static int alter(struct model *model, struct slot *slot, const struct change *change)
{
    /* A file that has been deleted is still recorded under its last name. */
    struct node *node = !slot->current && slot->former ? slot->former : model_occupant(model, slot);

    if (!node)
        return -ENOMEM;
    if (change->op == CHANGE_ATTR) {
        change_attributes(node, change);
    } else if (change->op == CHANGE_RESTORED) {
        settle(node);
        settle_contents(node);
    } else if (str_equal(change->detail, DETAIL_VETTED)) {
        return create(model, slot, change);
    } else {
        modify(node, change);
    }
    return 0;
}

static int apply_at(struct model *model, struct slot *slot, const struct change *change)
{
    slot->kept |= change->path_kept;
    switch (change->op) {
    case CHANGE_CREATE:
        return create(model, slot, change);
    case CHANGE_KEEP:
        return keep(model, slot, change);
    case CHANGE_RENAME:
    case CHANGE_LINK:
        return move(model, slot, change);
    case CHANGE_DELETE:
        if (!model_occupant(model, slot))
            return -ENOMEM;
        vacate(slot);
        return 0;
    default:
        return alter(model, slot, change);
    }
}

int change_apply(struct model *model, const struct change *given)
{
    struct change change = *given;

    change.detail = change.detail ? change.detail : "";
    if (change.op == CHANGE_RESTORED && !change.by_undo)
        return 0;
    if (change.op == CHANGE_CLOSE) {
        struct slot *slot = model_find(model, change.path);

        if (slot && slot->current && change.sha256 && !*change.detail)
            expect_digest(slot->current, change.sha256);
        return 0;
    }

    struct slot *slot = model_slot(model, change.path);
    return slot ? apply_at(model, slot, &change) : -ENOMEM;
}
