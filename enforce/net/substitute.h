/* The resolver's settings as the run sees them: they lead every lookup to the egress proxy. */
#pragma once

#include "enforce/broker/call.h"

#define STUB_ADDRESS "127.0.0.53"

/* For a permitted read-only open of OBJECT: a sealed file to give instead, or -ENOENT for none. */
must_check int net_substitute_file(struct call *call, const struct object *object);
