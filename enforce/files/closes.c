#include "enforce/files/closes.h"

#include <limits.h>
#include <sys/inotify.h>

#include "base/proc.h"
#include "enforce/broker/wait.h"

static void *listen_for_closes(void *argument)
{
    const struct closes *closes = argument;
    char events[sizeof(struct inotify_event) + NAME_MAX + 1];

    while (read(closes->fd, events, sizeof(events)) > 0 || errno == EINTR)
        closes->heard(closes->context);
    return NULL;
}

bool closes_watch(struct closes *closes, int fd)
{
    if (closes->fd < 0) {
        closes->fd = inotify_init1(IN_CLOEXEC);
        if (closes->fd < 0 || thread_start(listen_for_closes, closes, NULL) < 0) {
            close_fd(&closes->fd);
            return false;
        }
    }
    return inotify_add_watch(closes->fd, fd_path(fd).text, IN_CLOSE_WRITE | IN_ONESHOT) >= 0;
}
