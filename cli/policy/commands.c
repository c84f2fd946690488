#include "cli/policy/commands.h"

const struct command policy_commands[] = {
    { "check", "Find a policy's errors, and run its expectations", command_check },
    { "why", "Show the verdict on one action, and its rule", command_why },
    { "compile", "Turn a policy into a bundle", command_compile },
    { "keygen", "Make a key that signs bundles", command_keygen },
    { 0 },
};
