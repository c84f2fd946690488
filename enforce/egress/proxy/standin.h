/*
 * The run never learns a name's real address. It gets one from 198.18.0.0/15 (RFC 2544) that stands
 * for that name alone, so that a connection says which name it means.
 */
#pragma once

#include "compiler/network.h"

/* -ENOSPC. */
must_check int standin_for(const char *name, struct in_addr *ret);

/* If TARGET's address stands for a name, makes TARGET that name. */
void standin_restore(struct net_target *target);
