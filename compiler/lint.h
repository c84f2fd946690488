/* Warnings that need a whole, bound policy. */
#pragma once

#include "compiler/policy.h"

void policy_lint(const struct policy *policy, struct diag *diag);
