/*
 * as-container COMMAND...
 *
 * Runs COMMAND without the calls that Docker's default seccomp profile keeps from a container with
 * no added capabilities, as far as remit or its tests might try them. New namespaces are among
 * them.
 */
#include <err.h>
#include <errno.h>
#include <sched.h>
#include <seccomp.h>
#include <unistd.h>

static const char *const refused[] = {
    "bpf",         "fanotify_init",   "io_uring_setup",  "kcmp",  "keyctl",  "mount",
    "pidfd_getfd", "process_madvise", "perf_event_open", "setns", "unshare", "userfaultfd",
};

static const unsigned long namespaces[] = { CLONE_NEWNS,  CLONE_NEWCGROUP, CLONE_NEWUTS,
                                            CLONE_NEWIPC, CLONE_NEWUSER,   CLONE_NEWPID,
                                            CLONE_NEWNET };

int main(int argc, char **argv)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

    if (argc < 2 || !filter)
        errx(2, "usage: as-container COMMAND...");
    int r = seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0);
    for (size_t i = 0; r == 0 && i < sizeof(refused) / sizeof(refused[0]); i++)
        r = seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM),
                             seccomp_syscall_resolve_name(refused[i]), 0);
    for (size_t i = 0; r == 0 && i < sizeof(namespaces) / sizeof(namespaces[0]); i++)
        r = seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(clone), 1,
                             SCMP_A0(SCMP_CMP_MASKED_EQ, namespaces[i], namespaces[i]));
    if (r < 0 || seccomp_load(filter) < 0)
        errx(2, "cannot install the filter");
    execvp(argv[1], argv + 1);
    err(127, "%s", argv[1]);
}
