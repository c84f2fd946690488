/* The kernel cannot put remit's own resolver settings in place of the host's, as the broker does.
 */
#pragma once

#include "compiler/policy.h"

/* Whether the host's settings would keep a name that POLICY allows from remit's resolver. */
bool lookups_need_broker(const struct policy *policy);
