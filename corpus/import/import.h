/* Turns another tool's settings into a commented policy. */
#pragma once

#include "corpus/settings/settings.h"

/* What became of a rule. */
enum fate {
    FATE_CARRIED,
    FATE_WIDENED,
    FATE_GUARDRAIL,
    FATE_NOT_CARRIED,
    FATE_NOT_NEEDED,
    FATE_COUNT,
};

struct import {
    struct buf policy;
    unsigned fates[FATE_COUNT]; /* They add up to the number of rules. */
};

void import_free(struct import *import);

/* If BARE, the policy leaves out the `secrets` and `host-tools` presets. */
must_check int import_settings(const struct settings *settings, const char *source, bool bare,
                               struct import *ret);
