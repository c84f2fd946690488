#include "cli/run/commands.h"

const struct command run_commands[] = {
    { "run", "Run a command inside a policy", command_run },
    { "learn", "Write a policy from what a trusted command does", command_learn },
    { "mcp", "Guard an MCP server, or review its tools", command_mcp },
    { "doctor", "Say what this machine can enforce", command_doctor },
    { 0 },
};
