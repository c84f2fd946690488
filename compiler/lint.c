#include "compiler/lint.h"

#include "compiler/loaded.h"

static bool overlap(const struct place *a, const struct place *b)
{
    return places_share_host(a, b) && a->first_port <= b->last_port &&
           b->first_port <= a->last_port;
}

/* Whether a rule about SUBJECT allows, or asks for, some part of PLACE. */
static bool is_granted(const struct layer *layer, enum subject subject, const struct place *place)
{
    foreach (bound, &layer->network_rules)
        foreach (item, &bound->targets)
            if (bound->rule->subject == subject && rule_grants(bound->rule) &&
                overlap(&item->place, place))
                return true;
    return false;
}

static bool has_server(const struct policy *policy, const struct place *place)
{
    foreach (server, &policy->servers)
        if (server->url && place_has_target(place, &server->target, NULL, false))
            return true;
    return false;
}

/* NULL if there is nothing to say about RULE's pattern PLACE. */
static const char *lint_place(const struct policy *policy, const struct table_rule *rule,
                              const struct place *place)
{
    const struct layer *layer = &policy->layers.items[FIRST_LAYER];

    if (rule->effect == EFFECT_SECRET && !is_granted(layer, SUBJECT_HTTP, place) &&
        !is_granted(layer, SUBJECT_CONNECT, place) && !has_server(policy, place))
        return "a secret does not allow its connection, and no rule does; add `allow connect` or "
               "`allow http`";
    if (rule->subject == SUBJECT_HTTP && rule->effect == EFFECT_DENY &&
        !is_granted(layer, SUBJECT_HTTP, place) && is_granted(layer, SUBJECT_CONNECT, place))
        return "a host that an `http` rule names accepts only the requests that one allows, and "
               "none allows any; `allow connect` is not enough";
    return NULL;
}

void policy_lint(const struct policy *policy, struct diag *diag)
{
    size_t count = 0;

    foreach (bound, &policy->layers.items[FIRST_LAYER].network_rules)
        foreach (item, &bound->targets) {
            const char *warning = lint_place(policy, bound->rule, &item->place);

            if (warning && count++ == MESSAGES_SHOWN_MAX) {
                diag_note(diag, "further warnings are not shown");
                return;
            }
            if (warning)
                diag_note(diag, "%s: warning: %s: %s", bound->rule->about.name, item->glob,
                          warning);
        }
}
