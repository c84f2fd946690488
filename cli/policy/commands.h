/* The commands that work on policies. */
#pragma once

#include "cli/command.h"

int command_check(int argc, char **argv, struct diag *diag);
int command_why(int argc, char **argv, struct diag *diag);
int command_diff(int argc, char **argv, struct diag *diag);
int command_fmt(int argc, char **argv, struct diag *diag);
int command_compile(int argc, char **argv, struct diag *diag);
int command_keygen(int argc, char **argv, struct diag *diag);
