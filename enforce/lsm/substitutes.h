/* The kernel cannot put remit's own files in place of the host's, as enforce/net/substitute.h does.
 */
#pragma once

#include "compiler/policy.h"

/* Whether some program would miss remit's resolver, or its authority, with the host's own files. */
bool substitutes_are_needed(const struct policy *policy);
