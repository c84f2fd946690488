/* Exports a bound policy in the form of compiler/flat_format.h. */
#pragma once

#include "compiler/policy.h"

/*
 * Fills OUT, which must be empty. The tables allow an open or exec exactly if the policy does,
 * except that what only the broker can settle, a question or a program's arguments, is allowed.
 */
must_check int policy_flatten(const struct policy *policy, struct buf *out, struct diag *diag);

/*
 * True if the kernel cannot decide reads alone, because it cannot wait: for an answer, for
 * connections to be cut, or to hear of a label that is set elsewhere.
 */
bool policy_reads_need_broker(const struct policy *policy);
