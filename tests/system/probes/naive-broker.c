/*
 * naive-broker FORBIDDEN COMMAND...
 *
 * The control for the races, wrong on purpose: it checks the path of each openat, and then lets
 * the call continue, so that the kernel reads and resolves the path a second time.
 */
#include <err.h>
#include <errno.h>
#include <limits.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <seccomp.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

static struct stat forbidden;
static int listener;

static bool names_forbidden_file(const struct seccomp_notif *call)
{
    char path[PATH_MAX] = "";
    struct iovec ours = { path, sizeof(path) - 1 };
    struct iovec theirs = { (void *)(uintptr_t)call->data.args[1], sizeof(path) - 1 };
    struct stat status;

    if (process_vm_readv((pid_t)call->pid, &ours, 1, &theirs, 1, 0) < 0)
        err(2, "process_vm_readv");
    return stat(path, &status) == 0 && status.st_dev == forbidden.st_dev &&
           status.st_ino == forbidden.st_ino;
}

static void *serve(void *unused)
{
    for (;;) {
        struct seccomp_notif call = { 0 };

        if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0)
            return unused;

        struct seccomp_notif_resp reply = { .id = call.id };
        if (names_forbidden_file(&call))
            reply.error = -EACCES;
        else
            reply.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
        if (ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &reply) < 0)
            return unused;
    }
}

/* This process is filtered too, which is harmless: it opens nothing from here on. */
static void hand_over_opens(void)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    pthread_t thread;

    if (!filter || seccomp_rule_add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(openat), 0) < 0 ||
        seccomp_load(filter) < 0)
        errx(2, "cannot load the filter");
    listener = seccomp_notify_fd(filter);
    if (pthread_create(&thread, NULL, serve, NULL) != 0)
        errx(2, "cannot start the thread");
}

int main(int argc, char **argv)
{
    int status;

    if (argc < 3 || stat(argv[1], &forbidden) < 0)
        errx(2, "usage: naive-broker FORBIDDEN COMMAND...");
    hand_over_opens();

    pid_t child = fork();
    if (child == 0) {
        execv(argv[2], argv + 2);
        err(2, "%s", argv[2]);
    }
    if (child < 0 || waitpid(child, &status, 0) < 0)
        err(2, "cannot run %s", argv[2]);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 2;
}
