#include "corpus/replay/child.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/proc.h"
#include "base/text.h"

#define EXIT_CANNOT_START 127

DEFINE_CLEANUP(DIR *, closedir)

volatile sig_atomic_t stop_signal;

static void note_stop(int number)
{
    stop_signal = number;
}

void stop_signals_catch(void)
{
    struct sigaction action = { .sa_handler = note_stop };

    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGHUP, &action, NULL);
}

/* A new session would do this too, but the scheduler may give each session a share of its own. */
static void leave_terminal(void)
{
    cleanup_fd int terminal = open("/dev/tty", O_RDONLY | O_NOCTTY | O_CLOEXEC);

    if (terminal >= 0)
        ioctl(terminal, TIOCNOTTY);
}

static _Noreturn void become(const char *const *argv, const char *const *env,
                             const struct confinement *confinement, int input, int output)
{
    int r = 0;

    leave_terminal();
    if (setpgid(0, 0) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 ||
        dup2(input, STDIN_FILENO) < 0 || dup2(output, STDOUT_FILENO) < 0 ||
        dup2(output, STDERR_FILENO) < 0 || close_range(STDERR_FILENO + 1, ~0U, 0) < 0)
        r = negative_errno();
    if (r == 0 && confinement)
        r = confine_writes(confinement);
    signal(SIGPIPE, SIG_DFL);
    if (r == 0)
        r = or_errno(execve(argv[0], (char *const *)argv, (char *const *)env));
    dprintf(STDERR_FILENO, "cannot start %s: %s\n", argv[0], strerror(-r));
    _exit(EXIT_CANNOT_START);
}

int child_start(struct child *child, const char *const *argv, const char *const *env,
                const struct confinement *confinement)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return negative_errno();
    cleanup_fd int input = ends[0];
    child->input = ends[1];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return negative_errno();
    cleanup_fd int output = ends[1];
    child->output = ends[0];

    if (fcntl(child->output, F_SETFL, O_NONBLOCK) < 0)
        return negative_errno();
    child->pid = fork();
    if (child->pid < 0)
        return negative_errno();
    if (child->pid == 0)
        become(argv, env, confinement, input, output);
    child->pidfd = (int)syscall(SYS_pidfd_open, child->pid, 0);
    return child->pidfd < 0 ? negative_errno() : 0;
}

/* One read takes all that a pipe can hold. */
static void gather(struct child *child)
{
    static char bytes[CASE_OUTPUT_MAX];
    ssize_t size = read(child->output, bytes, sizeof(bytes));

    if (size == 0)
        close_fd(&child->output);
    if (size > 0 && child->printed.size < CASE_OUTPUT_MAX)
        buf_add(&child->printed, bytes, (size_t)size);
}

bool child_printed(const struct child *child, const char *text)
{
    return memmem(buf_str(&child->printed), child->printed.size, text, strlen(text)) != NULL;
}

int child_watch(struct child *child, struct listener *listener, const char *until, int64_t deadline)
{
    while (!until || !child_printed(child, until)) {
        struct pollfd fds[2 + LISTENER_FDS] = { { child->pidfd, POLLIN, 0 },
                                                { child->output, POLLIN, 0 } };
        int64_t left = deadline - monotonic_ms();

        if (stop_signal)
            return -EINTR;
        if (left <= 0)
            return -ETIMEDOUT;
        for (int i = 0; i < LISTENER_FDS; i++)
            fds[2 + i] = (struct pollfd){ listener->fds[i], POLLIN, 0 };
        if (poll(fds, 2 + LISTENER_FDS, (int)left) < 0 && errno != EINTR)
            return negative_errno();
        gather(child);
        listener_serve(listener);
        if (fds[0].revents)
            break;
    }
    return buf_status(&child->printed);
}

int child_end(struct child *child)
{
    int status = -1;

    if (child->pid <= 0)
        return -1;
    /* It has not been reaped, so neither number can have passed to another process. */
    kill(-child->pid, SIGKILL);
    kill(child->pid, SIGKILL);
    while (waitpid(child->pid, &status, 0) < 0 && errno == EINTR)
        continue;
    child->pid = -1;
    return status;
}

void child_free(struct child *child)
{
    child_end(child);
    close_fd(&child->pidfd);
    close_fd(&child->input);
    close_fd(&child->output);
    buf_free(&child->printed);
}

/* How many children were found. They cannot be reaped meanwhile, so their numbers stay theirs. */
static unsigned end_children(void)
{
    cleanup(proc_close) struct proc proc = { -1, -1 };
    cleanup(closedirp) DIR *processes = opendir("/proc");
    unsigned count = 0;

    if (!processes || proc_open(&proc) < 0)
        return 0;
    for (const struct dirent *entry; (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        struct proc_status status;

        if (pid > 0 && proc_status(&proc, pid, &status) == 0 && status.parent == getpid() &&
            kill(pid, SIGKILL) == 0) {
            waitpid(pid, NULL, 0);
            count++;
        }
    }
    return count;
}

/* Each one that dies hands its own children to this process. */
void descendants_end(void)
{
    while (waitpid(-1, NULL, WNOHANG) >= 0 && end_children() > 0)
        continue;
}
