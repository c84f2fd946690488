/* What the parts of `remit why` share. Each answer is printed, and gives the exit status. */
#pragma once

#include "cli/policy/rehearsal.h"
#include "policy-lang/syntax.h"

/* 1 and 2 are verdicts here, so a mistake must not exit with either. */
#define EXIT_DENIED 1
#define EXIT_ASKED 2
#define EXIT_NO_VERDICT 125

struct inquiry {
    struct rehearsal rehearsal;
    bool is_dir, own, wants_help;
    string_list words; /* The operation, its target, any arguments, and NULL. */
    string_list label_names;
    const struct policy *policy;
    uint32_t labels;
};

int answer_file(struct inquiry *inquiry, unsigned ops, struct diag *diag);
int answer_action(struct inquiry *inquiry, enum subject subject, struct diag *diag);

int print_verdict(enum verdict verdict, const char *operation, const char *target,
                  struct rule rule);
void print_labels(const struct policy *policy, uint32_t labels);
