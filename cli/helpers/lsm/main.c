/* remit-lsm: loads a run's eBPF programs, and clears up after it. See enforce/lsm/protocol.h. */
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>

#include "base/array.h"
#include "base/io.h"
#include "base/message.h"
#include "compiler/bounds.h"
#include "compiler/flat_format.h"
#include "ebpf/loader.h"
#include "ebpf/site.h"
#include "enforce/lsm/protocol.h"

#define CHANNEL STDIN_FILENO

/* The first descriptor must be there. */
static int receive_fds(int *ret, size_t count)
{
    char byte;
    int r = message_receive(CHANNEL, &byte, sizeof(byte), ret, count);

    return r < 0 ? r : ret[0] < 0 ? -EPROTO : 0;
}

static int reply(int error, struct diag *diag, const int *fds, size_t fd_count)
{
    struct lsm_reply message = { .error = error };

    snprintf(message.lines, sizeof(message.lines), "%s", buf_str(&diag->text));
    diag_free(diag);
    int r = message_send(CHANNEL, &message, sizeof(message), fds, fd_count);
    return error < 0 ? error : r;
}

static int admit_agent(const struct site *site, struct diag *diag)
{
    cleanup_fd int proof = -1;
    struct ucred maker;
    socklen_t size = sizeof(maker);

    int r = receive_fds(&proof, 1);
    if (r < 0)
        return r;
    r = or_errno(getsockopt(proof, SOL_SOCKET, SO_PEERCRED, &maker, &size));
    if (r == 0)
        r = maker.pid > 0 ? site_admit(site, maker.pid) : -EPROTO;
    if (r < 0)
        diag_add_error(diag, r, "cannot move the command to the run's cgroup");
    return reply(r, diag, NULL, 0);
}

static void serve_run(const struct site *site, const struct programs *programs, struct diag *diag)
{
    const int fds[LSM_FD_COUNT] = {
        [LSM_FD_RING] = programs_ring_fd(programs),
        [LSM_FD_SERVE] = programs_serve_fd(programs),
    };

    if (reply(0, diag, fds, LSM_FD_COUNT) == 0 && admit_agent(site, diag) == 0)
        poll(&(struct pollfd){ .fd = CHANNEL, .events = POLLRDHUP }, 1, -1);
}

static int host_run(const struct buf *tables, int parent_cgroup, struct diag *diag)
{
    cleanup(programs_freep) struct programs *programs = NULL;
    struct site site;

    int r = site_create(parent_cgroup, &site, diag);
    if (r < 0)
        return reply(r, diag, NULL, 0);
    r = programs_attach(tables, site.cgroup_id, &programs, diag);
    if (r == 0)
        r = programs_pin(programs, site.pins, diag);
    if (r == 0)
        serve_run(&site, programs, diag);
    else
        reply(r, diag, NULL, 0);

    int removed = site_remove(&site);

    /* Detaching takes the kernel a while, and the run need not wait for that. */
    close(CHANNEL);
    return r < 0 ? r : removed;
}

int main(void)
{
    cleanup_diag struct diag diag = { 0 };
    cleanup_buf struct buf tables = { 0 };
    int fds[2] = { -1, -1 };

    int r = receive_fds(fds, ARRAY_SIZE(fds));
    if (r == -EPIPE)
        return EXIT_SUCCESS;
    if (r < 0 || read_all(fds[0], FLAT_BYTES_MAX + FLAT_SLACK, &tables) < 0) {
        fputs(LSM_PROGRAM ": this program is started by remit, not by hand\n", stderr);
        return EXIT_FAILURE;
    }
    return host_run(&tables, fds[1], &diag) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
