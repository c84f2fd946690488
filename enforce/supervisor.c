/* The process that the user started: stands in for the command, and outlives its helpers. */
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "audit/recorder.h"
#include "base/array.h"
#include "base/io.h"
#include "enforce/broker/lifetime.h"
#include "enforce/family.h"
#include "enforce/privilege.h"
#include "enforce/sandbox.h"

struct pipe {
    int read;
    int write;
};

struct supervisor {
    struct launch *launch;
    struct pipe ready;   /* Recorder to broker: the store is open. */
    struct pipe alive;   /* Recorder to broker: never written, so it ends when the recorder does. */
    struct pipe done;    /* To the recorder: ends when nobody is left to add a record. */
    struct pipe signals; /* To the broker: what to pass on. It ends when the supervisor does. */
    pid_t pid;
    pid_t recorder;
    pid_t broker;
};

static int pipe_open(struct pipe *pipe)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return negative_errno();
    *pipe = (struct pipe){ ends[0], ends[1] };
    return 0;
}

static int recorder_main(struct supervisor *supervisor, struct diag *diag)
{
    struct launch *launch = supervisor->launch;
    const int kept[] = { spool_fd(launch->spool), supervisor->ready.write, supervisor->alive.write,
                         supervisor->done.read };

    /* In its own session, Ctrl-Z cannot stop it while it holds the store's lock. */
    int r = or_errno(setsid());
    if (r >= 0)
        r = or_errno(prctl(PR_SET_DUMPABLE, 0, 0, 0, 0));
    if (r >= 0)
        r = close_other_fds(kept, ARRAY_SIZE(kept));
    if (r < 0)
        diag_add_error(diag, r, "cannot start the recorder");
    else
        r = recorder_serve(launch->state_dir, launch->spool, supervisor->ready.write,
                           supervisor->done.read, diag);

    /* If the supervisor has died, nobody else is left who may. */
    if (r == 0 && getppid() != supervisor->pid)
        launch_remove_tmpdir(launch, diag);
    return r < 0 ? EXIT_REMIT_FAILED : EXIT_SUCCESS;
}

static int broker_main(struct supervisor *supervisor, struct diag *diag)
{
    struct broker_links links = {
        .supervisor = supervisor->pid,
        .signals = supervisor->signals.read,
        .recorder_ready = supervisor->ready.read,
        .recorder_alive = supervisor->alive.read,
    };

    close_fd(&supervisor->signals.write);
    close_fd(&supervisor->done.read);
    return broker_run(supervisor->launch, &links, diag);
}

static pid_t start_helper(const char *name, int (*run)(struct supervisor *, struct diag *),
                          struct supervisor *supervisor)
{
    pid_t pid = or_errno(fork());

    if (pid == 0) {
        struct diag diag = { 0 };

        prctl(PR_SET_NAME, name, 0, 0, 0);
        int status = run(supervisor, &diag);
        diag_flush(&diag);
        _exit(status);
    }
    return pid;
}

static int start_helpers(struct supervisor *supervisor)
{
    struct pipe *pipes[] = { &supervisor->ready, &supervisor->alive, &supervisor->done,
                             &supervisor->signals };

    for (size_t i = 0; i < ARRAY_SIZE(pipes); i++) {
        int r = pipe_open(pipes[i]);
        if (r < 0)
            return r;
    }
    if (signal(SIGCHLD, SIG_DFL) == SIG_ERR || prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) < 0 ||
        fcntl(supervisor->signals.write, F_SETFL, O_NONBLOCK) < 0)
        return negative_errno();

    supervisor->recorder = start_helper("remit-recorder", recorder_main, supervisor);
    if (supervisor->recorder < 0)
        return supervisor->recorder;
    close_fd(&supervisor->ready.write);
    close_fd(&supervisor->alive.write);
    supervisor->broker = start_helper("remit-broker", broker_main, supervisor);
    return supervisor->broker < 0 ? supervisor->broker : 0;
}

/* Returns the broker's wait status. */
static int relay_signals(const struct supervisor *supervisor)
{
    sigset_t all;
    int status = 0;

    sigfillset(&all);
    while (waitpid(supervisor->broker, &status, WNOHANG) == 0) {
        siginfo_t received;

        if (sigwaitinfo(&all, &received) < 0 || received.si_signo == SIGCHLD ||
            received.si_pid == supervisor->broker || received.si_pid == supervisor->pid)
            continue;
        struct relayed_signal relayed = { received.si_signo, received.si_code == SI_KERNEL };
        write_all(supervisor->signals.write, &relayed, sizeof(relayed));
    }
    return status;
}

/* The agent's tree is ours now. */
static void clean_up_after_broker(const struct supervisor *supervisor, int signal,
                                  struct diag *diag)
{
    cleanup(proc_close) struct proc proc = { -1, -1 };
    int r = proc_open(&proc);

    if (r < 0)
        diag_add_error(diag, r, "cannot look for the run's processes");
    else
        family_kill(&proc, supervisor->recorder);
    diag_add_error(diag, 0, "the broker died of signal %d, so the run was ended", signal);
    launch_record_end(supervisor->launch, EXIT_REMIT_FAILED,
                      "the broker died; the last files written may have no digest", diag);
}

static int supervise(struct supervisor *supervisor, struct diag *diag)
{
    int status = relay_signals(supervisor), recorder_status = 0;

    if (WIFSIGNALED(status))
        clean_up_after_broker(supervisor, WTERMSIG(status), diag);
    close_fd(&supervisor->done.write);
    launch_remove_tmpdir(supervisor->launch, diag);

    if (waitpid(supervisor->recorder, &recorder_status, 0) < 0 || recorder_status != 0)
        return diag_error(diag, EXIT_REMIT_FAILED,
                          "the recorder %s; the next remit command will seal what it left",
                          WIFSIGNALED(recorder_status) ? "died" : "failed");
    return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_REMIT_FAILED;
}

int run_command(const struct run_options *options, struct diag *diag)
{
    cleanup(launch_free) struct launch launch = { 0 };
    struct supervisor supervisor = { .launch = &launch, .pid = getpid() };

    int r = launch_prepare(options, &launch, diag);
    if (r == 0) {
        diag_flush(diag);
        r = start_helpers(&supervisor);
        if (r < 0)
            diag_add_error(diag, r, "cannot start the run");
    }
    if (r < 0) {
        launch_remove_tmpdir(&launch, diag);
        return EXIT_REMIT_FAILED;
    }
    return supervise(&supervisor, diag);
}
