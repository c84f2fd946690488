/* The run's certificate authority, whose key never leaves this process, and TLS on both sides. */
#pragma once

#include <openssl/ssl.h>

#include "compiler/network.h"
#include "enforce/control/context.h"

struct authority;

/*
 * Writes the host's roots and the new authority to a file in TMPDIR, and appends to VARIABLES, each
 * closed by a NUL, the settings that make programs trust that file.
 */
must_check int authority_create(const struct context *context, struct authority **ret,
                                struct buf *variables, struct diag *diag);

/* The host that the client's hello names, as the handshake finds it. */
struct server_name {
    const struct net_target *target;
    char asked[256]; /* Any bytes; empty if it names none. */
    bool refused;
};

/* Whether a client may call TARGET by NAMED's host: it is the same, or localhost for loopback. */
bool target_is_called(const struct net_target *target, const struct net_target *named);

/* A session that poses as NAME's target, and one that verifies it. NULL without memory. */
SSL *authority_accept(const struct authority *authority, struct server_name *name);
SSL *authority_connect(const struct server_name *name);
