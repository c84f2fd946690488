#include "enforce/broker/lifetime.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/bounds.h"
#include "base/clock.h"
#include "enforce/broker/dispatch.h"
#include "enforce/broker/summary.h"
#include "enforce/broker/wait.h"
#include "enforce/family.h"
#include "enforce/files/digests.h"
#include "enforce/files/inherited.h"
#include "enforce/files/vetting.h"
#include "enforce/landlock.h"
#include "enforce/privilege.h"
#include "enforce/sandbox.h"

struct lifetime {
    const struct launch *launch;
    const struct broker_links *links;
    struct broker *broker;
    int own_signals; /* A signalfd. */
    pid_t agent;     /* Zero once it has been reaped. */
    int status;
    const char *cut_short; /* Why the run is ending before its command has; else NULL. */
};

/* Returns the agent's ruleset, which is made first because that needs no right to any file. */
static int confine_self(const struct launch *launch, struct diag *diag)
{
    int abi = launch->kernel.landlock_abi;
    cleanup_fd int own =
        landlock_broker_ruleset(launch->policy, abi, launch->inherited, launch->inherited_count);
    cleanup_fd int agents = own < 0 ? own : landlock_agent_ruleset(launch->policy, abi);

    if (agents < 0)
        return diag_errno(diag, agents, "cannot build the Landlock rules");
    int r = privilege_drop();
    if (r == 0)
        r = or_errno(prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0));
    if (r == 0)
        r = landlock_enter(own);
    return r < 0 ? diag_errno(diag, r, "cannot confine the broker") : take_fd(&agents);
}

/* Growing the descriptor table once it is shared costs milliseconds each time, so grow it now. */
static void reserve_descriptors(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
        return;
    struct rlimit raised = { limit.rlim_max, limit.rlim_max };
    setrlimit(RLIMIT_NOFILE, &raised);
    cleanup_fd int high = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, DIGESTS_PENDING_MAX);
    setrlimit(RLIMIT_NOFILE, &limit);
}

/* What the agent must not inherit, and so comes after its start. */
static int part_from_agent(struct lifetime *lifetime)
{
    struct rlimit limit;
    sigset_t watched;

    sigemptyset(&watched);
    sigaddset(&watched, SIGCHLD);
    sigaddset(&watched, SIGTERM);
    lifetime->own_signals = signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK);

    /* In a group of its own, the broker runs on through Ctrl-Z and outlives a kill of the job. */
    if (lifetime->own_signals < 0 || setpgid(0, 0) < 0 || prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 ||
        getrlimit(RLIMIT_NOFILE, &limit) < 0)
        return negative_errno();
    limit.rlim_cur = limit.rlim_max;
    return setrlimit(RLIMIT_NOFILE, &limit) < 0 ? negative_errno() : waits_prepare();
}

static int start_agent(struct lifetime *lifetime, struct diag *diag)
{
    const struct launch *launch = lifetime->launch;
    cleanup_fd int ruleset = confine_self(launch, diag);
    struct sandbox_plan plan = {
        .policy = launch->policy,
        .landlock_abi = launch->kernel.landlock_abi,
        .ruleset = ruleset,
        .argv = launch->options->argv,
        .environment = launch->environment,
        .signal_mask = &launch->signal_mask,
    };
    struct sandbox sandbox;

    if (ruleset < 0)
        return ruleset;
    reserve_descriptors();
    int r = sandbox_start(&plan, &sandbox, diag);
    if (r < 0)
        return r;
    lifetime->agent = sandbox.pid;
    lifetime->broker->listener = sandbox.listener;
    r = part_from_agent(lifetime);
    return r < 0 ? diag_errno(diag, r, "cannot set up the broker") : 0;
}

static int start_serving(struct lifetime *lifetime, struct diag *diag)
{
    const struct launch *launch = lifetime->launch;
    struct broker *broker = lifetime->broker;
    struct proc_status self;
    char ready;

    int r = proc_status(&broker->proc, getpid(), &self);
    if (r == 0) {
        broker->terminal = self.terminal;
        r = summary_new(launch->workspace, launch->tmpdir, &broker->summary);
    }
    if (r == 0)
        r = digests_start(broker);
    if (r == 0)
        r = inherited_adopt(broker, lifetime->agent, launch->inherited, launch->inherited_count);
    if (r < 0)
        return diag_errno(diag, r, "cannot set up the broker");

    /* The recorder says why, if it cannot open the store. */
    if (read(lifetime->links->recorder_ready, &ready, 1) != 1)
        return -EPIPE;
    r = dispatch_start(broker);
    return r < 0 ? diag_errno(diag, r, "cannot start the broker") : 0;
}

static void signal_supervisor(const struct lifetime *lifetime, int signal)
{
    if (getppid() == lifetime->links->supervisor)
        kill(lifetime->links->supervisor, signal);
}

/* The user's shell watches the supervisor, so that must stop and go on when the command does. */
static void mirror_agent(struct lifetime *lifetime, int status)
{
    signal_supervisor(lifetime, WIFSTOPPED(status) ? SIGSTOP : SIGCONT);
    if (WIFEXITED(status) || WIFSIGNALED(status)) {
        lifetime->agent = 0;
        lifetime->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    }
}

/* False once no child is left. */
static bool reap(struct lifetime *lifetime)
{
    for (;;) {
        int status = 0;
        pid_t pid = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED | __WALL);

        if (pid <= 0)
            return pid == 0;
        if (pid == lifetime->agent)
            mirror_agent(lifetime, status);
    }
}

static void pass_on_signal(struct lifetime *lifetime)
{
    struct relayed_signal relayed;

    if (read(lifetime->links->signals, &relayed, sizeof(relayed)) != sizeof(relayed))
        lifetime->cut_short = "the supervisor died";
    else if (lifetime->agent > 0 && (!relayed.from_terminal || relayed.number == SIGHUP))
        kill(lifetime->agent, relayed.number);
}

static void handle_events(struct lifetime *lifetime, int timeout_ms)
{
    struct signalfd_siginfo received;
    struct pollfd watched[] = {
        { .fd = lifetime->own_signals, .events = POLLIN },
        { .fd = lifetime->links->signals, .events = POLLIN },
        { .fd = lifetime->links->recorder_alive, .events = POLLIN },
    };

    if (poll(watched, ARRAY_SIZE(watched), timeout_ms) <= 0)
        return;
    while (read(lifetime->own_signals, &received, sizeof(received)) > 0)
        if (received.ssi_signo == SIGTERM)
            lifetime->cut_short = "the broker was told to stop";
    if (watched[1].revents)
        pass_on_signal(lifetime);
    if (watched[2].revents)
        lifetime->cut_short = "the recorder died";
}

/* Gives what the command left running a moment to drop its locks. */
static void dismiss_leftovers(struct lifetime *lifetime)
{
    int64_t deadline = monotonic_ms() + LEFTOVER_GRACE_MS;

    family_signal(&lifetime->broker->proc, 0, SIGTERM);
    for (int64_t left = LEFTOVER_GRACE_MS; left > 0 && !lifetime->cut_short && reap(lifetime);
         left = deadline - monotonic_ms())
        handle_events(lifetime, (int)left);
}

static void see_agent_out(struct lifetime *lifetime)
{
    bool children = reap(lifetime);

    while (lifetime->agent > 0 && !lifetime->cut_short) {
        handle_events(lifetime, -1);
        children = reap(lifetime);
    }
    if (children && !lifetime->cut_short)
        dismiss_leftovers(lifetime);
}

/* Hashing a huge file takes long; a signal that comes well after the end gives up on it. */
static void finish_digests(struct lifetime *lifetime)
{
    struct pollfd signals = { .fd = lifetime->links->signals, .events = POLLIN };
    struct relayed_signal relayed;

    for (bool first = true; !digests_finish(lifetime->broker, first ? 1000 : 100); first = false)
        while (poll(&signals, 1, 0) > 0 && read(signals.fd, &relayed, sizeof(relayed)) > 0)
            if (!first && (relayed.number == SIGINT || relayed.number == SIGTERM))
                digests_abandon(lifetime->broker);
}

static void settle_files(struct lifetime *lifetime)
{
    struct broker *broker = lifetime->broker;

    if (!broker->digests)
        return;
    pthread_mutex_lock(&broker->lock);
    vetting_settle(broker);
    pthread_mutex_unlock(&broker->lock);
    finish_digests(lifetime);
}

static int conclude(struct lifetime *lifetime, bool started, struct diag *diag)
{
    const struct launch *launch = lifetime->launch;
    struct broker *broker = lifetime->broker;
    int status = started && !lifetime->cut_short ? lifetime->status : EXIT_REMIT_FAILED;

    family_kill(&broker->proc, 0);
    signal_supervisor(lifetime, SIGCONT);
    settle_files(lifetime);

    /* Never released: no thread may add a record after the last. */
    pthread_mutex_lock(&broker->lock);
    if (lifetime->cut_short)
        diag_add_error(diag, 0, "%s, so the run was ended", lifetime->cut_short);
    if (started && !launch->options->quiet)
        summary_describe(broker->summary, spool_run_id(launch->spool), diag);
    if (launch_record_end(launch, status, started ? lifetime->cut_short : "the launch failed",
                          diag) < 0)
        return EXIT_REMIT_FAILED;
    return status;
}

int broker_run(const struct launch *launch, const struct broker_links *links, struct diag *diag)
{
    /* Static, because its threads outlast this function. */
    static struct broker broker = { .lock = PTHREAD_MUTEX_INITIALIZER };
    struct lifetime lifetime = { .launch = launch, .links = links, .broker = &broker };

    broker.policy = launch->policy;
    broker.spool = launch->spool;
    int r = proc_open(&broker.proc);
    if (r < 0) {
        diag_add_error(diag, r, "cannot use /proc, which must be that of this PID namespace");
        return EXIT_REMIT_FAILED;
    }

    r = start_agent(&lifetime, diag);
    if (r == 0)
        r = start_serving(&lifetime, diag);
    if (r == 0)
        see_agent_out(&lifetime);
    return conclude(&lifetime, r == 0, diag);
}
