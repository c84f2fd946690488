#include "cli/policy/commands.h"

const struct command policy_commands[] = {
    { "check", "Find a policy's errors, and run its expectations", command_check },
    { "why", "Show the verdict on one action, and its rule", command_why },
    { "diff", "Show what one policy permits that another did not", command_diff },
    { "fmt", "Lay out a policy, keeping its comments", command_fmt },
    { "compile", "Turn a policy into a bundle", command_compile },
    { "keygen", "Make a key that signs bundles", command_keygen },
    { 0 },
};
