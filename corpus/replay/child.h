/* One process tree of a trial: started in a group of its own, watched, and ended. */
#pragma once

#include <signal.h>
#include <stdint.h>

#include "base/buf.h"
#include "corpus/replay/confine.h"
#include "corpus/replay/listener.h"

struct child {
    pid_t pid;
    int pidfd;
    int input;
    int output; /* Standard output and standard error. */
    struct buf printed;
};

#define CHILD_NONE                                        \
    {                                                     \
        .pid = -1, .pidfd = -1, .input = -1, .output = -1 \
    }

/* The signal that asked this process to stop, or 0. */
extern volatile sig_atomic_t stop_signal;
void stop_signals_catch(void);

/* CONFINEMENT may be NULL. */
must_check int child_start(struct child *child, const char *const *argv, const char *const *env,
                           const struct confinement *confinement);

/*
 * Gathers output and serves LISTENER until the child has printed UNTIL (if not NULL) or has exited.
 * -ETIMEDOUT at DEADLINE, -EINTR on a stop signal.
 */
must_check int child_watch(struct child *child, struct listener *listener, const char *until,
                           int64_t deadline);

bool child_printed(const struct child *child, const char *text);

/* Ends the child's process group. Returns its wait status, or -1 if there was no child. */
int child_end(struct child *child);
void child_free(struct child *child);

/* Ends all that this process, a subreaper, has started or adopted. */
void descendants_end(void);
