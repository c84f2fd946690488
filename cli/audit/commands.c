#include "cli/command.h"

const struct command audit_commands[] = {
    { 0 },
};
