#pragma once

#include "cli/command.h"

int command_run(int argc, char **argv, struct diag *diag);
int command_learn(int argc, char **argv, struct diag *diag);
int command_mcp(int argc, char **argv, struct diag *diag);
int command_doctor(int argc, char **argv, struct diag *diag);
