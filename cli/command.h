/* The commands, grouped by what they work on. */
#pragma once

#include "base/diag.h"

#define EXIT_USAGE 2

struct command {
    const char *name; /* NULL ends a table. */
    const char *summary;
    /* ARGV starts at the command's name. Returns the exit status; main prints DIAG. */
    int (*run)(int argc, char **argv, struct diag *diag);
};

extern const struct command run_commands[];
extern const struct command control_commands[];
extern const struct command policy_commands[];
extern const struct command audit_commands[];
extern const struct command corpus_commands[];

/* Describes the option at which getopt_long, given a leading ':' and opterr = 0, returned RESULT.
 */
void command_bad_option(const char *command, int result, char **argv, struct diag *diag);

/* For an option that the command has not taken itself: -h prints USAGE. Returns the exit status. */
int command_help_or_error(const char *command, const char *usage, int option, char **argv,
                          struct diag *diag);
