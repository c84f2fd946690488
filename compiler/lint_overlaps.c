#include "compiler/lint_overlaps.h"

#include <ctype.h>

#include "base/text.h"
#include "compiler/uri.h"

/*
 * A key spells what all of a pattern's matches have in common: host, then port, then path. Each of
 * these functions returns whether its part is exact, so that the next may follow.
 */

static bool add_name(struct buf *key, const char *glob)
{
    const char *at = glob + strlen(glob);

    buf_add_char(key, 'n');
    while (at > glob && at[-1] != '*')
        buf_add_char(key, *--at);
    return at == glob;
}

static bool add_range(struct buf *key, const struct net_range *range)
{
    struct net_address reached = net_address_reached(&range->address),
                       loopback = net_loopback(true);
    bool is_ipv4 = net_address_is_ipv4(&range->address);

    if (net_address_is_loopback(&range->address))
        return add_name(key, "localhost");
    /* These hold addresses that stand for others, so they may overlap anything. */
    if (memcmp(&reached, &range->address, sizeof(reached)) != 0 ||
        net_range_holds(range, &loopback) ||
        (!is_ipv4 && (range->bits < 32 || range->address.bytes[0] == 0)))
        return false;

    buf_add_char(key, is_ipv4 ? '4' : '6');
    for (unsigned bit = is_ipv4 ? IPV4_PREFIX_BITS : 0; bit < range->bits; bit++)
        buf_add_char(key, range->address.bytes[bit / 8] & (0x80 >> bit % 8) ? '1' : '0');
    return range->bits == ADDRESS_BITS;
}

static bool add_port(struct buf *key, const struct place *place)
{
    buf_add_char(key, ':');
    if (place->first_port == place->last_port)
        buf_printf(key, "%u:", place->first_port);
    return place->first_port == place->last_port;
}

/* A denial ignores a URL's case, and a final `**` matches the directory before it. */
static void add_path(struct buf *key, const char *glob)
{
    size_t size = strcspn(glob, "*?[\\");

    size -= size > 0 && glob[size - 1] == '/';
    for (size_t i = 0; i < size; i++)
        buf_add_char(key, (char)tolower((unsigned char)glob[i]));
}

static void add_key(struct buf *key, enum subject subject, const struct place *place)
{
    if (subject == SUBJECT_LISTEN) {
        buf_add_char(key, 'l');
        add_port(key, place);
    } else if (place->type == PLACE_UNIX || place->type == PLACE_ABSTRACT) {
        buf_add_char(key, place->type == PLACE_UNIX ? 'u' : '@');
        add_path(key, place->glob);
    } else if (place->type != PLACE_ANY &&
               (place->type == PLACE_RANGE ? add_range(key, &place->range)
                                           : add_name(key, place->glob)) &&
               add_port(key, place) && place->path && uri_reading_count(place->path) == 1) {
        add_path(key, place->path);
    }
}

static void add_patterns(struct overlaps *overlaps, const struct bound_rule *bound, bool is_except,
                         struct arena *arena)
{
    foreach (target, is_except ? &bound->excepts : &bound->targets) {
        cleanup_buf struct buf key = { 0 };

        add_key(&key, bound->rule->subject, &target->place);
        list_add(arena, &overlaps->patterns,
                 (struct keyed_pattern){ arena_copy_buf(arena, &key), bound, target, is_except });
    }
}

static int compare_keys(const void *left, const void *right)
{
    const struct keyed_pattern *a = left, *b = right;

    return strcmp(a->key, b->key);
}

static struct overlaps index_patterns(const struct policy *policy, bool only_grants,
                                      struct arena *arena)
{
    struct overlaps overlaps = { .policy = policy };

    foreach (bound, &policy->layers.items[FIRST_LAYER].network_rules) {
        if (!only_grants || rule_grants(bound->rule))
            add_patterns(&overlaps, bound, false, arena);
        if (!only_grants)
            add_patterns(&overlaps, bound, true, arena);
    }
    list_sort(&overlaps.patterns, compare_keys);
    return overlaps;
}

struct overlaps overlaps_of_all(const struct policy *policy, struct arena *arena)
{
    return index_patterns(policy, false, arena);
}

struct overlaps overlaps_of_grants(const struct policy *policy, struct arena *arena)
{
    return index_patterns(policy, true, arena);
}

/* Of the patterns from LOW to HIGH, the first whose key has at least BYTE at DEPTH. */
static size_t first_with(const struct keyed_pattern *patterns, size_t low, size_t high,
                         size_t depth, unsigned byte)
{
    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if ((unsigned char)patterns[middle].key[depth] < byte)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool overlaps_any(const struct overlaps *overlaps, enum subject subject, const struct place *place,
                  overlap_test *test, void *context)
{
    const struct keyed_pattern *patterns = overlaps->patterns.items;
    size_t low = 0, high = overlaps->patterns.count;
    cleanup_buf struct buf key = { 0 };

    /* A key that is cut short for lack of memory only finds more. */
    add_key(&key, subject, place);
    /* From LOW to HIGH, the keys share DEPTH bytes with this one. Those that end there come first.
     */
    for (size_t depth = 0; depth < key.size; depth++) {
        for (; low < high && !patterns[low].key[depth]; low++)
            if (test(&patterns[low], context))
                return true;
        low = first_with(patterns, low, high, depth, (unsigned char)key.data[depth]);
        high = first_with(patterns, low, high, depth, (unsigned char)key.data[depth] + 1U);
    }
    for (; low < high; low++)
        if (test(&patterns[low], context))
            return true;
    return false;
}

static bool take(const struct keyed_pattern *pattern, void *context)
{
    struct excerpt *excerpt = context;

    list_add(excerpt->arena, &excerpt->patterns, *pattern);
    return false;
}

void excerpt_add(struct excerpt *excerpt, const struct overlaps *overlaps, enum subject subject,
                 const struct place *place)
{
    overlaps_any(overlaps, subject, place, take, excerpt);
}

/* As the policy has them, so that a verdict names the same rule. */
static int compare_positions(const void *left, const void *right)
{
    const struct keyed_pattern *a = left, *b = right;

    if (a->bound != b->bound)
        return a->bound < b->bound ? -1 : 1;
    if (a->is_except != b->is_except)
        return a->is_except - b->is_except;
    return (a->target > b->target) - (a->target < b->target);
}

static bound_rule_list excerpt_rules(struct excerpt *excerpt)
{
    const struct keyed_pattern *previous = NULL;
    bound_rule_list rules = { 0 };

    list_sort(&excerpt->patterns, compare_positions);
    foreach (pattern, &excerpt->patterns) {
        if (!previous || previous->bound != pattern->bound)
            list_add(
                excerpt->arena, &rules,
                (struct bound_rule){ pattern->bound->rule, .methods = pattern->bound->methods });
        if (excerpt->arena->failed)
            break;

        struct bound_rule *last = &rules.items[rules.count - 1];
        if (!previous || previous->target != pattern->target)
            list_add(excerpt->arena, pattern->is_except ? &last->excepts : &last->targets,
                     *pattern->target);
        previous = pattern;
    }
    return rules;
}

const struct policy *excerpt_policy(struct excerpt *excerpt, const struct overlaps *overlaps)
{
    struct policy *policy = arena_array(excerpt->arena, 1, sizeof(*policy));
    struct layer *layers = arena_array(excerpt->arena, FIRST_LAYER + 1, sizeof(*layers));
    bound_rule_list rules = excerpt_rules(excerpt);

    if (arena_status(excerpt->arena) < 0)
        return NULL;
    *policy = *overlaps->policy;
    policy->layers.items =
        memcpy(layers, policy->layers.items, (FIRST_LAYER + 1) * sizeof(*layers));
    policy->layers.count = FIRST_LAYER + 1;
    layers[FIRST_LAYER].network_rules = rules;
    return policy;
}
