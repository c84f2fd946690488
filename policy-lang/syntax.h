/* One file's statements, as written. Bundles store the values of these enumerations. */
#pragma once

#include "policy-lang/lexer.h"

enum statement_type {
    STATEMENT_USE,
    STATEMENT_LET,
    STATEMENT_SET_ENV,
    STATEMENT_RULE,
    STATEMENT_EXPECT,
};

enum effect {
    EFFECT_DENY,
    EFFECT_ALLOW,
    EFFECT_VET,
    EFFECT_COUNT,
};

enum subject {
    SUBJECT_FILE,
    SUBJECT_ENV,
    SUBJECT_SYSCALL,
    SUBJECT_COUNT,
};

enum kind {
    KIND_ANY,
    KIND_FILE,
    KIND_DIR,
    KIND_COUNT,
};

/* The names of the file operations, by bit, and of the checkers, from 1. Each ends with NULL. */
extern const char *const operation_names[];
extern const char *const checker_names[];

/* The bits that an operation's name or `write` stands for; 0 for any other word. */
unsigned operations_from_word(const char *word);

typedef LIST(const struct token *) token_refs;

struct statement {
    enum statement_type type;
    const struct token *first, *end; /* Its tokens, with any comments among them. */

    const struct token *name;  /* What is used, or the variable. */
    const struct token *value; /* Of `let` and `set env`. */

    enum effect effect;
    enum subject subject;
    unsigned operations;
    enum kind kind;
    bool own;
    unsigned checker;
    token_refs targets;
    token_refs excepts;
    token_refs args; /* A rule's one expression, or an expectation's arguments. */
    const struct token *because;
};

struct syntax {
    token_list tokens;
    LIST(struct statement) statements; /* Those without errors. */
};

struct syntax syntax_parse(const struct source *source, struct report *report);

/* Appends STATEMENT on one line, without its reason. */
void statement_print(const struct statement *statement, struct buf *out);
