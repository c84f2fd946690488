/*
 * Which network patterns could match the same action. A verdict on what one pattern matches rests
 * on those alone, so a warning about it need not cost a pass over the whole policy.
 */
#pragma once

#include "compiler/loaded.h"

/* Two patterns have an action in common only if the key of one begins with the other's. */
struct keyed_pattern {
    const char *key;
    const struct bound_rule *bound;
    const struct target *target;
    bool is_except;
};

struct overlaps {
    const struct policy *policy;
    LIST(struct keyed_pattern) patterns; /* By key. */
};

/* Indexes the first layer of POLICY. A failed allocation, here and below, sticks in ARENA. */
struct overlaps overlaps_of_all(const struct policy *policy, struct arena *arena);
/* Only what `allow` and `ask` rules name. */
struct overlaps overlaps_of_grants(const struct policy *policy, struct arena *arena);

/* Whether TEST holds for a pattern that may overlap PLACE, which is in a rule about SUBJECT. */
typedef bool overlap_test(const struct keyed_pattern *pattern, void *context);
bool overlaps_any(const struct overlaps *overlaps, enum subject subject, const struct place *place,
                  overlap_test *test, void *context);

/* Some of the patterns. Starts zeroed, apart from its arena. */
struct excerpt {
    struct arena *arena;
    LIST(struct keyed_pattern) patterns;
};

/* Adds those that may overlap PLACE. */
void excerpt_add(struct excerpt *excerpt, const struct overlaps *overlaps, enum subject subject,
                 const struct place *place);

/* The policy with no other network patterns: it decides the same within the places that were added.
 * It lives in the excerpt's arena; NULL without memory. */
const struct policy *excerpt_policy(struct excerpt *excerpt, const struct overlaps *overlaps);
