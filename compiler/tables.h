/* One compiled policy, not yet bound to a workspace: what a bundle holds. */
#pragma once

#include "compiler/automaton.h"
#include "compiler/policy.h"
#include "policy-lang/syntax.h"

#define FILE_ALL_OPS (FILE_READ | FILE_WRITE | FILE_EXEC)

struct table_rule {
    struct rule about;
    enum effect effect;
    enum subject subject;
    unsigned ops;
    enum kind kind;
    enum vet_checker checker;
    bool own;
    uint16_t scope;
    const char *args; /* A regular expression, or NULL. */
};

/*
 * One `except`, of a rule or of a `use`. It lifts the rules that are in it, or in a scope whose
 * parents lead to it. Scope 0 is the whole policy, and has no patterns.
 */
struct scope {
    uint16_t parent;
    const char *where;
};

struct pattern {
    const char *text; /* In normal form. */
    uint16_t owner;   /* A rule; for an `except`, a scope. */
    bool is_except;
};

typedef LIST(struct pattern) pattern_list;

/* One that is bound at launch. */
struct variable {
    const char *name;
    const char *where; /* Its first use. */
    bool is_path;      /* It starts a pattern. */
};

struct assignment {
    const char *name;
    const char *value; /* A template. */
    struct rule about;
};

struct tables {
    LIST(struct table_rule) rules;
    LIST(struct scope) scopes;
    pattern_list patterns[SUBJECT_COUNT];
    LIST(struct variable) variables;
    LIST(struct assignment) assignments;
    automaton_list automata; /* For the file patterns that pattern_body accepts. */
};

static inline bool rule_covers_beneath(const struct table_rule *rule)
{
    return rule->effect == EFFECT_DENY && rule->kind == KIND_ANY;
}

/* Whether a symbolic link on the way to its patterns would get around it. */
static inline bool rule_guards(const struct table_rule *rule)
{
    return rule->effect == EFFECT_VET ||
           (rule->effect == EFFECT_DENY && (rule->ops & (FILE_CREATE | FILE_MODIFY)));
}

/* Whether the scope OUTER is INNER or one of its parents. */
bool tables_scope_within(const struct tables *tables, uint16_t inner, uint16_t outer);

/* What follows a pattern's leading variable, if any. NULL if it cannot be compiled before launch.
 */
const char *pattern_body(const char *text);

/* The name of the variable that TEXT starts with, or "". */
const char *pattern_root(const char *text, struct arena *arena);
