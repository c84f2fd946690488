/* Verdicts on files. */
#include "compiler/loaded.h"

const struct rule default_deny = { .name = "default-deny" };
const struct rule default_deny_later = {
    .name = "default-deny",
    .because = "A later policy has `allow` rules, and none of them covers this.",
};

/* The rights at a path, and the rules behind the verdict on one operation. */
struct judgement {
    const struct file_query *query;
    unsigned op;
    const char *const *argv; /* NULL: `args` rules are left out. */

    struct file_rights rights;
    const struct rule *denier, *granter, *refusal, *vetter, *guard;
};

const char *file_op_name(enum file_op op)
{
    for (unsigned bit = 0; operation_names[bit]; bit++)
        if (op == 1U << bit)
            return operation_names[bit];
    return op == FILE_WRITE ? "write" : "unknown";
}

static void forbid(struct judgement *judgement, const struct table_rule *rule, unsigned ops)
{
    judgement->rights.forbidden |= ops;
    if (!judgement->denier && (ops & judgement->op))
        judgement->denier = &rule->about;
}

static void add_checker(struct judgement *judgement, const struct table_rule *rule)
{
    if (!judgement->vetter) {
        judgement->vetter = &rule->about;
        judgement->rights.vet = rule->checker;
    } else if (judgement->rights.vet != rule->checker) {
        forbid(judgement, rule, FILE_WRITE);
    }
}

static bool arguments_fit(const struct judgement *judgement, const struct layer *layer,
                          const struct table_rule *rule)
{
    if (!judgement->argv)
        return false;

    int r =
        args_match(layer->expressions[rule - layer->bundle.tables.rules.items], judgement->argv);
    return r < 0 ? rule->effect == EFFECT_DENY : r > 0;
}

static void judge_layer(struct judgement *judgement, const struct layer *layer)
{
    const struct file_query *query = judgement->query;
    struct matches matches;
    unsigned granted = 0;

    if (!layer_match(layer, query->path, MATCH_PATH, &matches)) {
        judgement->rights.allowed = 0;
        return;
    }
    for (const struct table_rule *rule = NULL; (rule = matches_next(&matches, query, rule));) {
        if (rule->args && !arguments_fit(judgement, layer, rule))
            continue;
        if (rule->effect == EFFECT_DENY) {
            forbid(judgement, rule, rule->ops);
        } else if (rule->effect == EFFECT_VET) {
            add_checker(judgement, rule);
        } else {
            granted |= rule->ops;
            if (!judgement->granter && (rule->ops & judgement->op))
                judgement->granter = &rule->about;
        }
    }
    if (!judgement->guard && matches.guard)
        judgement->guard = &matches.guard->about;
    if (!layer->grants[SUBJECT_FILE])
        return;
    if (!judgement->refusal && !(granted & judgement->op))
        judgement->refusal = judgement->granter ? &default_deny_later : &default_deny;
    judgement->rights.allowed &= granted;
}

static struct judgement judge(const struct policy *policy, const struct file_query *query,
                              unsigned op, const char *const *argv)
{
    struct judgement judgement = { query, op, argv, .rights.allowed = FILE_ALL_OPS };

    foreach (layer, &policy->layers)
        judge_layer(&judgement, layer);
    judgement.rights.allowed &= ~judgement.rights.forbidden;
    judgement.rights.guards_beneath = judgement.guard != NULL;
    return judgement;
}

static struct rule rule_or_default(const struct rule *rule)
{
    return rule ? *rule : default_deny;
}

static struct rule deciding_rule(const struct judgement *judgement)
{
    if (judgement->denier)
        return *judgement->denier;
    return rule_or_default(judgement->rights.allowed & judgement->op ? judgement->granter
                                                                     : judgement->refusal);
}

struct file_rights policy_file_rights(const struct policy *policy, const struct file_query *query)
{
    return judge(policy, query, 0, NULL).rights;
}

struct rule policy_file_rule(const struct policy *policy, const struct file_query *query,
                             enum file_op op)
{
    struct judgement judgement = judge(policy, query, op, NULL);

    return deciding_rule(&judgement);
}

struct rule policy_vet_rule(const struct policy *policy, const char *path)
{
    return rule_or_default(judge(policy, &(struct file_query){ .path = path }, 0, NULL).vetter);
}

struct rule policy_guard_rule(const struct policy *policy, const char *path)
{
    return rule_or_default(judge(policy, &(struct file_query){ .path = path }, 0, NULL).guard);
}

enum verdict policy_decide_exec(const struct policy *policy, const struct file_query *program,
                                const char *const *argv, struct rule *ret_rule)
{
    static const char *const no_arguments[] = { NULL };
    struct judgement judgement = judge(policy, program, FILE_EXEC, argv ? argv : no_arguments);

    if (ret_rule)
        *ret_rule = deciding_rule(&judgement);
    return judgement.rights.allowed & FILE_EXEC ? VERDICT_ALLOW : VERDICT_DENY;
}
