/* Settles, from the model alone, which names are put back. */
#include "audit/undo/stages.h"

static bool want(struct slot *slot)
{
    if (slot->wanted || !slot_differs(slot))
        return false;
    slot->wanted = true;
    return true;
}

static bool is_swept(const struct node *node)
{
    if (node->created)
        return node->names && node->names->wanted;
    return node->left_keep || (node->homes && node->homes->directory->swept);
}

/* True if it added anything. */
static bool widen_scope(struct model *model)
{
    bool grown = false;

    for (size_t i = 0; i < model->node_count; i++)
        if (!model->nodes[i]->swept && is_swept(model->nodes[i]))
            grown = model->nodes[i]->swept = true;
    for (size_t i = 0; i < model->slot_count; i++) {
        struct slot *slot = model->slots[i];
        const struct node *node = slot->current;

        if (slot->kept || slot->directory->swept)
            grown |= want(slot);
        /* What came from outside `keep` has to go back there. */
        if (slot->wanted && node && !node_home_held(node))
            for (struct slot *home = node->homes; home; home = home->next_home)
                grown |= want(home);
    }
    return grown;
}

void plan_scope(struct model *model)
{
    for (size_t i = 0; i < model->slot_count; i++)
        model->slots[i]->wanted &= slot_differs(model->slots[i]);
    while (widen_scope(model))
        continue;
}

static bool has_way_home(const struct node *node)
{
    for (const struct slot *home = node->homes; home; home = home->next_home)
        if (home->current == node || slot_is_due(home))
            return true;
    return false;
}

static struct problem problem_of_leaving(const struct node *node)
{
    if (node->problem.obstacle)
        return node->problem;
    if (!node->created)
        return (struct problem){ has_way_home(node) ? OBSTACLE_NONE : OBSTACLE_NO_WAY_BACK, 0 };
    if (node->has_strangers)
        return (struct problem){ OBSTACLE_NOT_EMPTY, 0 };
    for (const struct slot *child = node->children; child; child = child->next_child)
        if (child->current && !slot_is_due(child))
            return (struct problem){ OBSTACLE_NOT_EMPTY, 0 };
    return (struct problem){ 0 };
}

static struct problem problem_of_returning(const struct model *model, const struct slot *slot)
{
    const struct node *directory = slot->directory, *node = slot->original;

    if (node->problem.obstacle)
        return node->problem;
    if (!node->names && node->unusable)
        return (struct problem){ node->unusable, 0 };
    if (directory != &model->root && !directory->names && !has_way_home(directory))
        return (struct problem){ OBSTACLE_NO_DIRECTORY, 0 };
    return (struct problem){ 0 };
}

void plan_obstacles(struct model *model)
{
    for (bool found = true; found;) {
        found = false;
        for (size_t i = 0; i < model->slot_count; i++) {
            struct slot *slot = model->slots[i];

            if (!slot_is_due(slot))
                continue;
            if (slot->original)
                slot->problem = problem_of_returning(model, slot);
            if (slot->current && !slot->problem.obstacle)
                slot->problem = problem_of_leaving(slot->current);
            found |= slot->problem.obstacle != OBSTACLE_NONE;
        }
    }
}
