/* Whether NEW keeps each of OLD's `limit requests`, whose count is shared by all of its hosts. */
#pragma once

#include "compiler/diff/comparison.h"

struct request_limits {
    struct comparison *comparison;
    struct cover *covers; /* For each limit of OLD's, one for each of NEW's. */
};

must_check int request_limits_start(struct comparison *comparison, struct request_limits *ret);

/* For each TARGET that NEW lets a run reach. TEXT spells it. */
void request_limits_note(struct request_limits *limits, const struct net_target *target,
                         const char *text);

void request_limits_finish(const struct request_limits *limits);
