/*
 * A repository's files refer to each other. A commit made since the run needs the run's objects,
 * though they are unchanged; and a pack that was not kept may have been replaced by one that undo
 * would remove. So a .git directory goes back whole, or stays whole.
 */
#include <fcntl.h>

#include "audit/undo/stages.h"
#include "base/text.h"
#include "base/tree.h"

/* `git status` rewrites the index, which needs nothing but objects. */
#define INDEX "index"
#define OBJECTS "objects"

struct repository {
    const struct undo *undo;
    struct node *top;
    bool has_work;
    bool index_used;
    enum obstacle obstacle;
};

typedef void slot_visitor(struct slot *slot, bool in_objects, struct repository *repository);

/* BUDGET is what is left of a path's length, and so bounds the recursion. */
static void visit_beneath(struct node *directory, bool in_objects, int budget, slot_visitor *visit,
                          struct repository *repository)
{
    for (struct slot *slot = directory->children; slot && budget > 0; slot = slot->next_child) {
        bool is_objects = in_objects || str_equal(slot->name, OBJECTS);
        int left = budget - 1 - (int)strlen(slot->name);

        visit(slot, is_objects, repository);
        if (slot->current)
            visit_beneath(slot->current, is_objects, left, visit, repository);
        if (slot->original && !slot->original->names)
            visit_beneath(slot->original, is_objects, left, visit, repository);
    }
}

static void assess(struct slot *slot, bool in_objects, struct repository *repository)
{
    const struct node *node = slot->current;
    bool is_altered = node && node_is_altered(node);
    enum obstacle obstacle = slot->wanted             ? slot->problem.obstacle
                             : !is_altered            ? OBSTACLE_NONE
                             : node->problem.obstacle ? node->problem.obstacle
                                                      : node->unusable;

    repository->has_work |= slot->wanted || is_altered;
    if (obstacle >= OBSTACLE_OUTSIDE)
        repository->obstacle = OBSTACLE_REPOSITORY_PARTIAL;
    else if (obstacle &&
             (str_equal(slot->name, INDEX) || (in_objects && obstacle == OBSTACLE_NOT_EMPTY)))
        repository->index_used = true;
    else if (obstacle && !repository->obstacle)
        repository->obstacle = OBSTACLE_REPOSITORY_USED;
}

static int note_use(const struct tree_item *item, void *context)
{
    struct repository *repository = context;

    if (S_ISDIR(item->stat.stx_mode) || str_after(item->relative_path, OBJECTS "/") ||
        strstr(item->relative_path, "/" OBJECTS "/") || str_after(item->name, TEMPORARY_PREFIX) ||
        !is_after_run(repository->undo, item->stat.stx_mtime) ||
        !is_after_run(repository->undo, item->stat.stx_ctime))
        return 0;
    if (str_equal(item->name, INDEX))
        repository->index_used = true;
    else if (!repository->obstacle)
        repository->obstacle = OBSTACLE_REPOSITORY_USED;
    return 0;
}

static void hold_back(struct slot *slot, bool in_objects, struct repository *repository)
{
    struct node *node = slot->current;

    if (!repository->obstacle) {
        if (in_objects && slot->wanted && !slot->original)
            slot->problem.obstacle = OBSTACLE_IMPLIED;
        return;
    }
    if (slot->wanted)
        slot->problem.obstacle = OBSTACLE_IMPLIED;
    if (node && node->type != S_IFDIR)
        node->problem.obstacle = OBSTACLE_IMPLIED;
}

static void protect(struct undo *undo, struct slot *slot)
{
    struct repository repository = { undo, .top = slot->current };
    struct tree_visitor visitor = { .enter = note_use, .context = &repository };
    DECLARE_ENTRY(entry);

    visit_beneath(repository.top, false, PATH_MAX, assess, &repository);
    if (!repository.has_work || slot_open(&undo->model, slot, &entry) < 0 ||
        !object_is(&entry.object, S_IFDIR))
        return;
    if ((tree_walk(entry.object.fd, &visitor) < 0 ||
         (repository.index_used && repository.top->created)) &&
        !repository.obstacle)
        repository.obstacle = OBSTACLE_REPOSITORY_USED;
    if (repository.obstacle || repository.index_used)
        visit_beneath(repository.top, false, PATH_MAX, hold_back, &repository);
    repository.top->held_whole = repository.obstacle;
    if (repository.obstacle && repository.top->created)
        slot->problem.obstacle = OBSTACLE_IMPLIED;
}

void repositories_protect(struct undo *undo)
{
    for (size_t i = 0; i < undo->model.slot_count; i++) {
        struct slot *slot = undo->model.slots[i];

        if (slot->current && slot->current->type == S_IFDIR && str_equal(slot->name, ".git"))
            protect(undo, slot);
    }
}
