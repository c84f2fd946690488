/* Judges where a connect or a datagram is going. */
#pragma once

#include "enforce/net/endpoint.h"

struct route {
    struct address address; /* What to give the kernel. */
    int socket_file;        /* Keeps a judged Unix socket from being swapped; else negative. */
};

void route_close(struct route *route);

/*
 * RET starts as { .socket_file = -1 }. -ECONNREFUSED: nothing is there, which is no denial.
 * CONNECTING says that this begins a connection, and so is recorded even if it is allowed.
 */
must_check int route_judge(struct call *call, const struct endpoint *endpoint,
                           const struct address *wanted, bool connecting, struct route *ret);

/* Keeps a datagram socket that has no address of its own from hearing the network. */
must_check int route_confine_to_loopback(struct broker *broker, const struct endpoint *endpoint);
