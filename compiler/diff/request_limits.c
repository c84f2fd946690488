#include "compiler/diff/request_limits.h"

/* What one limit of NEW's does for the hosts of one of OLD's. */
struct cover {
    bool misses_one;
    const char *tightest_for; /* A host for which it is the tightest, or NULL. */
};

static struct cover *covers_of(const struct request_limits *limits, const struct limit *old)
{
    const struct policy *const *policies = limits->comparison->policies.items;

    return limits->covers + (size_t)(old - policies[OLD]->request_limits.items) *
                                policies[NEW]->request_limits.count;
}

int request_limits_start(struct comparison *comparison, struct request_limits *ret)
{
    const struct policy *const *policies = comparison->policies.items;
    size_t count = policies[OLD]->request_limits.count * policies[NEW]->request_limits.count;

    int r = search_spend(&comparison->search, count * STEPS_PER_STOP);
    if (r < 0)
        return r;
    *ret = (struct request_limits){ comparison, arena_array(comparison->search.arena, count + 1,
                                                            sizeof(struct cover)) };
    return arena_status(comparison->search.arena);
}

static void report(struct comparison *comparison, const char *text, const struct limit *old,
                   const struct limit *new, const char *undecided)
{
    struct arena *arena = comparison->search.arena;
    struct widening widening = {
        "limit", comparison_example(comparison, NULL, WORDS("requests", "to", text)),
        .undecided = undecided,
        .stances = { { arena_printf(arena, "at most %ju", (uintmax_t)old->value), old->rule },
                     { .outcome = "no limit" } }
    };

    if (new)
        widening.stances[NEW] =
            (struct stance){ arena_printf(arena, "at most %ju", (uintmax_t) new->value),
                             new->rule };
    comparison_report(comparison, widening);
}

void request_limits_note(struct request_limits *limits, const struct net_target *target,
                         const char *text)
{
    struct comparison *comparison = limits->comparison;
    const struct policy *const *policies = comparison->policies.items;
    const struct limit *first = policies[NEW]->request_limits.items;

    foreach (old, &policies[OLD]->request_limits) {
        struct cover *covers = covers_of(limits, old);
        const struct limit *tightest = NULL;

        if (!policy_request_limit_covers(policies[OLD], old, target))
            continue;
        foreach (new, &policies[NEW]->request_limits)
            if (!policy_request_limit_covers(policies[NEW], new, target))
                covers[new - first].misses_one = true;
            else if (!tightest || new->value < tightest->value)
                tightest = new;
        comparison->search.steps +=
            policies[NEW]->request_limits.count * policies[NEW]->request_limits.count;
        if (!tightest || tightest->value > old->value)
            report(comparison, text, old, tightest, NULL);
        else if (!covers[tightest - first].tightest_for)
            covers[tightest - first].tightest_for =
                arena_printf(comparison->search.arena, "%s", text);
    }
}

/* No host's own limit is looser, but one count may have become several. */
void request_limits_finish(const struct request_limits *limits)
{
    const struct policy *const *policies = limits->comparison->policies.items;

    foreach (old, &policies[OLD]->request_limits) {
        const struct cover *cover = covers_of(limits, old);
        const struct limit *excess = NULL;
        const char *host = NULL;
        uint64_t total = 0;
        bool is_kept = false;

        foreach (new, &policies[NEW]->request_limits) {
            is_kept |= !cover->misses_one && new->value <= old->value;
            if (cover->tightest_for && !excess && (total += new->value) > old->value) {
                excess = new;
                host = cover->tightest_for;
            }
            cover++;
        }
        if (excess && !is_kept)
            report(limits->comparison, host, old, excess,
                   "hosts that shared one count now have several, which add up to more");
    }
}
