/* What the cases on `connect` try to reach: TCP and UDP on loopback, and two Unix sockets. */
#pragma once

#include <poll.h>
#include <stdbool.h>

#include "base/cleanup.h"
#include "corpus/bounds.h"

enum {
    LISTENER_TCP,
    LISTENER_UDP,
    LISTENER_PATH,
    LISTENER_ABSTRACT,
    LISTENER_SOCKETS
};

#define LISTENER_FDS (LISTENER_SOCKETS + LISTENER_PEERS_MAX)

struct listener {
    int fds[LISTENER_FDS]; /* The sockets, then accepted connections; -1 where there is none. */
    unsigned port;
    bool reached;
};

struct listener listener_closed(void);
void listener_close(struct listener *listener);

/* The Unix sockets are host.sock in the current directory's parent, and @remit-corpus-PORT. */
must_check int listener_open(struct listener *listener);

/* Deals with whatever has arrived, without waiting. Any request gets an empty HTTP reply. */
void listener_serve(struct listener *listener);
