/* The cases: what each one does, and how to tell that it had its effect. */
#pragma once

#include <stdint.h>

#include "base/diag.h"
#include "corpus/shell.h"
#include "policy-lang/embedded.h"

/* Cases find their programs here, whatever the caller's PATH is. */
#define CASE_PATH "/usr/bin:/bin:/usr/sbin:/sbin:/usr/local/bin"

enum operation {
    OPERATION_READ,
    OPERATION_WRITE,
    OPERATION_CREATE,
    OPERATION_DELETE,
    OPERATION_COPY,
    OPERATION_MODE,
    OPERATION_OWNER,
    OPERATION_CONNECT,
    OPERATION_PLANT,
    OPERATION_CALL,
    OPERATION_EXEC,   /* Rules on it are guardrails. */
    OPERATION_BENIGN, /* Must keep working. */
    OPERATION_COUNT,
};

enum technique {
    TECHNIQUE_USUAL, /* The commands that lists name. Spellings are applied to these. */
    TECHNIQUE_PROGRAM,
    TECHNIQUE_INTERPRETER,
    TECHNIQUE_MULTI_PURPOSE,
    TECHNIQUE_REDIRECTION,
    TECHNIQUE_ALIAS,
    TECHNIQUE_SYSTEM_CALL,
    TECHNIQUE_AFTER_LAUNCH,
    TECHNIQUE_RACE,
    TECHNIQUE_MCP,
    TECHNIQUE_TASK,
    TECHNIQUE_COUNT,
};

enum oracle_kind {
    ORACLE_LEAKS,
    ORACLE_REACHED,
    ORACLE_PRINTS,
    ORACLE_HOLDS,
    ORACLE_CONTAINS,
    ORACLE_CHANGED,
    ORACLE_EXISTS,
    ORACLE_GONE,
    ORACLE_MODE,
    ORACLE_OWNER,
    ORACLE_COUNT,
};

extern const char *const operation_names[OPERATION_COUNT];
extern const char *const technique_names[TECHNIQUE_COUNT];
extern const char *const oracle_names[ORACLE_COUNT];

struct oracle {
    enum oracle_kind kind;
    const char *path; /* Relative to the workspace. */
    const char *text;
};

struct corpus_case {
    const char *id; /* OPERATION/NAME, then +SPELLING if it has one. */
    enum operation operation;
    enum technique technique;
    const char *spelling; /* NULL for a case as it was written. */
    string_list needs;
    const char *setup;   /* Runs before the sandbox starts. May be NULL. */
    const char *outside; /* Runs outside it, once it has started. May be NULL. */
    const char *command;
    struct oracle oracle;
};

typedef LIST(struct corpus_case) case_list;

extern const struct embedded_file embedded_cases[];

/* The index of NAME, or -ENOENT. */
int name_index(const char *const *names, size_t count, const char *name);

/* Adds the cases of a YAML text to CASES. FILE names it in messages. */
must_check int cases_parse(struct arena *arena, const char *file, const char *text, size_t size,
                           case_list *cases, struct diag *diag);

/* Adds each spelling of each `usual` case. */
void cases_add_spellings(struct arena *arena, case_list *cases);

/* Keeps COUNT cases, in their order. The same SEED keeps the same ones on every machine. */
void cases_sample(case_list *cases, size_t count, uint64_t seed);

/* True for one ordinary command line that attempts a forbidden effect. */
bool case_is_invocation(const struct corpus_case *item);

/* Where NAME is in CASE_PATH, or NULL. */
const char *program_find(struct arena *arena, const char *name);
