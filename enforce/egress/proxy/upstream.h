/* The proxies that the host's environment names: https_proxy, http_proxy and no_proxy. */
#pragma once

#include "compiler/network.h"

struct upstream {
    struct net_target target; /* Its port is zero if there is no proxy. */
    char *credentials;        /* In base64; NULL for none. */
};

struct upstreams {
    struct upstream plain, secure;
    const char *exceptions;
};

/* Appends to VARIABLES, each closed by a NUL, the settings that hide these from the run. */
must_check int upstreams_read(struct upstreams *ret, struct buf *variables, struct diag *diag);

/* NULL to go directly. */
const struct upstream *upstream_for(const struct upstreams *upstreams,
                                    const struct net_target *target);

/* Has the proxy at FD join it to AUTHORITY, "HOST:PORT". */
#define UPSTREAM_WHY_SIZE 80
must_check int upstream_tunnel(const struct upstream *upstream, int fd, const char *authority,
                               char ret_why[UPSTREAM_WHY_SIZE]);
