/* Serves a link that the policy inspects: judges and records each request, and refuses the rest. */
#pragma once

#include "enforce/egress/proxy/link.h"

void http_serve(struct link *link);
