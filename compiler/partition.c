#include "compiler/partition.h"

#include "base/text.h"
#include "compiler/bounds.h"
#include "compiler/subsets.h"
#include "policy-lang/pattern.h"

/* Patterns of one shape add to each other's states; those of different shapes would multiply. */
enum shape {
    SHAPE_ANCHORED, /* Does not start with `**`. */
    SHAPE_SEARCH,   /* Starts with it, and has stars only at its ends. */
    SHAPE_GAPPED,   /* The same with a star inside, but none at the start of its first name. */
    SHAPE_TANGLED,  /* Can be half matched together with any other of its kind. */
};

struct partition {
    struct arena *arena;
    automaton_list *out;
    size_t cells;
    struct diag *diag;
};

static enum shape shape_of(const char *body)
{
    const char *start = str_after(body, "/**/");

    if (!start)
        return SHAPE_ANCHORED;

    const char *end = start + strlen(start);
    if (end - start >= 3 && str_equal(end - 3, "/**"))
        end -= 3;
    if (end - start <= 2 || !memchr(start + 1, '*', (size_t)(end - start - 2)))
        return SHAPE_SEARCH;
    return *start == '*' || memmem(start, (size_t)(end - start), "/**/", 4) ? SHAPE_TANGLED
                                                                            : SHAPE_GAPPED;
}

struct entry entry_for_pattern(const struct tables *tables, const struct pattern *pattern,
                               const char *root, const char *body)
{
    struct entry entry = { .root = root, .body = body, .mark.index = pattern->owner };

    if (pattern->is_except) {
        entry.mark.role = MARK_EXCEPT;
        entry.where = tables->scopes.items[pattern->owner].where;
        return entry;
    }

    const struct table_rule *rule = &tables->rules.items[pattern->owner];
    entry.mark.role = MARK_RULE;
    entry.mark.beneath = rule_covers_beneath(rule);
    entry.guards = rule_guards(rule);
    entry.where = rule->about.name;
    return entry;
}

static int compare_groups(const struct entry *a, const struct entry *b)
{
    int order = strcmp(a->root, b->root);

    return order ? order : (int)a->shape - (int)b->shape;
}

/* A total order, so that the bundle does not depend on how qsort treats ties. */
static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    int order = compare_groups(a, b);

    order = order ? order : strcmp(a->body, b->body);
    order = order ? order : a->mark.role - b->mark.role;
    return order ? order : a->mark.index - b->mark.index;
}

static int build_one(struct partition *partition, const struct entry *entries, size_t count)
{
    cleanup(trie_free) struct trie trie = { 0 };
    struct automaton automaton;
    int r = 0;

    for (const struct entry *entry = entries; r == 0 && entry < entries + count; entry++) {
        if (entry->mark.role != MARK_GUARD)
            r = trie_add(&trie, entry->body, entry->mark);
        if (r == 0 && entry->guards)
            r = trie_add_guards(&trie, entry->body, entry->mark.index);
    }
    if (r < 0 || trie.node_count == 0)
        return r;

    size_t limit = count == 1 ? STATES_MAX : STATES_PER_NODE * trie.node_count + STATES_SPARE;
    r = subsets_build(&trie, limit, partition->arena, &automaton);
    if (r < 0)
        return r;
    automaton.root = entries->root;
    partition->cells += automaton.state_count * automaton.class_count;
    list_add(partition->arena, partition->out, automaton);
    return arena_status(partition->arena);
}

static int build_group(struct partition *partition, const struct entry *entries, size_t count)
{
    int r = build_one(partition, entries, count);

    if (r == -E2BIG && count > 1) {
        r = build_group(partition, entries, count / 2);
        return r < 0 ? r : build_group(partition, entries + count / 2, count - count / 2);
    }
    if (r == -E2BIG)
        return diag_error(partition->diag, r,
                          "%s: the pattern %s is too complex: it needs more than %d states; "
                          "use fewer `?`, sets or components after a wildcard",
                          entries->where, entries->body, STATES_MAX);
    if (r < 0)
        return diag_errno(partition->diag, r, "cannot compile the policy");
    if (partition->out->count > AUTOMATA_MAX || partition->cells > TOTAL_CELLS_MAX)
        return diag_error(partition->diag, -E2BIG,
                          "%s: the policy is too complex: it has too many patterns like %s; "
                          "start them at a fixed directory, or use fewer wildcards inside them",
                          entries->where, entries->body);
    return 0;
}

int partition_build(entry_list *entries, struct arena *arena, automaton_list *out,
                    struct diag *diag)
{
    struct partition partition = { .arena = arena, .out = out, .diag = diag };

    if (arena_status(arena) < 0)
        return diag_errno(diag, -ENOMEM, "cannot compile the policy");
    foreach (entry, entries)
        entry->shape = shape_of(entry->body);
    list_sort(entries, compare_entries);

    for (size_t first = 0, end = 0; first < entries->count; first = end) {
        while (end < entries->count &&
               compare_groups(&entries->items[first], &entries->items[end]) == 0)
            end++;

        int r = build_group(&partition, &entries->items[first], end - first);
        if (r < 0)
            return r;
    }
    return 0;
}
