/* Answers all that the run sends to port 53. It never forwards a query. */
#pragma once

#include "enforce/egress/proxy/link.h"

void stub_serve(struct link *link);
