/* Resolves a link's target, judges each address, records the connection, and makes it. */
#pragma once

#include "enforce/egress/proxy/link.h"

/* For a link that has been admitted. Gives it its server. */
must_check int dial(struct link *link);
