#include "cli/command.h"

const struct command policy_commands[] = {
    { 0 },
};
