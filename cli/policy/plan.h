/* `remit check --plan`. */
#pragma once

#include "compiler/policy.h"

/* Prints each rule with the mechanism that enforces it on this machine. */
void print_plan(const struct policy *policy);
