#include "enforce/broker/lifetime.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/bounds.h"
#include "base/clock.h"
#include "base/words.h"
#include "enforce/broker/startup.h"
#include "enforce/broker/summary.h"
#include "enforce/child.h"
#include "enforce/control/protocol.h"
#include "enforce/family.h"
#include "enforce/files/digests.h"
#include "enforce/files/expected.h"
#include "enforce/files/vetting.h"
#include "enforce/sandbox.h"

struct lifetime {
    const struct broker_plan *plan;
    struct broker *broker;
    int signals; /* A signalfd. */
    int orders;  /* Each negative once it has ended. */
    int notes;
    pid_t agent; /* Zero once it has been reaped. */
    int status;
    bool run_is_over;
    bool impatient; /* The user has asked to stop since this was last cleared. */
};

static void signal_supervisor(const struct lifetime *lifetime, int signal)
{
    if (lifetime->plan->supervisor > 0 && getppid() == lifetime->plan->supervisor)
        kill(lifetime->plan->supervisor, signal);
}

/* The user's shell watches the supervisor, so that must stop and go on when the command does. */
static void mirror_agent(struct lifetime *lifetime, int status)
{
    signal_supervisor(lifetime, WIFSTOPPED(status) ? SIGSTOP : SIGCONT);
    if (WIFEXITED(status) || WIFSIGNALED(status)) {
        lifetime->agent = 0;
        lifetime->status = exit_status_of(status);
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

static void end_run(struct lifetime *lifetime, enum ending ending)
{
    context_end_run(lifetime->plan->context, ending);
    lifetime->run_is_over = true;
}

static void pass_on_signal(struct lifetime *lifetime, int signal, bool typed)
{
    lifetime->impatient |= signal == SIGINT || signal == SIGTERM;
    if (lifetime->agent > 0 && (!typed || signal == SIGHUP))
        kill(lifetime->agent, signal);
}

static void obey_about_file(struct lifetime *lifetime, const struct words *order)
{
    struct broker *broker = lifetime->broker;

    LOCK_SCOPE(broker);
    bool reply = word_is(order, 0, ORDER_EXPECT)
                     ? expected_add(broker, order->word[1], order->word[2]) == 0
                     : expected_remove(broker, order->word[1]);
    words_send(lifetime->orders, NULL, 0, reply ? "1" : "0");
}

static void obey(struct lifetime *lifetime)
{
    cleanup_words struct words order = { 0 };

    if (words_receive(lifetime->orders, &order) < 0) {
        lifetime->orders = -1;
        if (lifetime->plan->supervisor > 0)
            end_run(lifetime, ENDING_SUPERVISOR_DIED);
    } else if (word_is(&order, 0, ORDER_SIGNAL) || word_is(&order, 0, ORDER_TYPED)) {
        pass_on_signal(lifetime, (int)word_number(&order, 1), word_is(&order, 0, ORDER_TYPED));
    } else if (order.word[1]) {
        obey_about_file(lifetime, &order);
    }
}

static void take_note(struct lifetime *lifetime)
{
    cleanup_words struct words note = { 0 };
    const char *const *word = note.word;

    if (words_receive(lifetime->notes, &note) < 0) {
        lifetime->notes = -1;
        return;
    }
    struct audit_event event = { .op = word[NOTE_OP],
                                 .path = word[NOTE_PATH],
                                 .to = word[NOTE_TO],
                                 .detail = word[NOTE_DETAIL] };
    LOCK_SCOPE(lifetime->broker);
    summary_add_denial(lifetime->broker->summary, &event,
                       (struct rule){ word[NOTE_RULE], word[NOTE_RULE_TEXT], word[NOTE_BECAUSE] });
}

/* False if there were none. */
static bool handle_events(struct lifetime *lifetime, int timeout_ms)
{
    enum {
        SIGNALS,
        ORDERS,
        NOTES,
        WARDEN
    };
    struct signalfd_siginfo received;
    struct pollfd watched[] = {
        [SIGNALS] = { .fd = lifetime->signals, .events = POLLIN },
        [ORDERS] = { .fd = lifetime->orders, .events = POLLIN },
        [NOTES] = { .fd = lifetime->notes, .events = POLLIN },
        [WARDEN] = { .fd = lifetime->run_is_over ? -1 : lifetime->plan->context->warden },
    };

    if (poll(watched, ARRAY_SIZE(watched), timeout_ms) <= 0)
        return false;
    while (read(lifetime->signals, &received, sizeof(received)) > 0)
        if (received.ssi_signo == SIGTERM)
            end_run(lifetime, ENDING_TERMINATED);
    if (watched[ORDERS].revents)
        obey(lifetime);
    if (watched[NOTES].revents)
        take_note(lifetime);

    /* A warden that hangs up on the command itself has given its reason, unless it died. */
    if (watched[WARDEN].revents)
        end_run(lifetime, lifetime->plan->supervisor > 0 ? ENDING_WARDEN_DIED : ENDING_NONE);
    return true;
}

/* Gives what is still running a moment to drop its locks. */
static void dismiss_leftovers(struct lifetime *lifetime)
{
    int64_t deadline = monotonic_ms() + LEFTOVER_GRACE_MS;

    family_signal(&lifetime->broker->proc, 0, SIGTERM);
    while (ms_until(deadline) > 0 && !lifetime->run_is_over && reap(lifetime))
        handle_events(lifetime, ms_until(deadline));
}

static void see_agent_out(struct lifetime *lifetime)
{
    bool children = reap(lifetime);

    while (lifetime->agent > 0 && lifetime->orders >= 0 && !lifetime->run_is_over) {
        handle_events(lifetime, -1);
        children = reap(lifetime);
    }
    if (children && !lifetime->run_is_over)
        dismiss_leftovers(lifetime);
}

static void settle_files(struct lifetime *lifetime)
{
    const int patience_ms = 1000, tick_ms = 100;
    struct broker *broker = lifetime->broker;

    pthread_mutex_lock(&broker->lock);
    vetting_settle(broker);
    pthread_mutex_unlock(&broker->lock);

    /* Hashing a huge file takes long; a signal that comes well after the end gives up on it. */
    bool done = digests_finish(broker, patience_ms);
    for (int left = NOTES_AT_END_MAX; left > 0 && handle_events(lifetime, 0);)
        left--;
    for (lifetime->impatient = false; !done; done = digests_finish(broker, tick_ms))
        if (handle_events(lifetime, 0) && lifetime->impatient)
            digests_abandon(broker);
}

static int watch_signals(void)
{
    sigset_t watched;

    sigemptyset(&watched);
    sigaddset(&watched, SIGCHLD);
    sigaddset(&watched, SIGTERM);
    return or_errno(signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK));
}

int broker_run(const struct broker_plan *plan, struct diag *diag)
{
    /* Static, because its threads outlast this function. */
    static struct broker broker = { .lock = PTHREAD_MUTEX_INITIALIZER };
    struct lifetime lifetime = {
        .plan = plan,
        .broker = &broker,
        .signals = watch_signals(),
        .orders = plan->orders,
        .notes = plan->notes,
        .status = EXIT_KILLED,
    };

    int r = lifetime.signals < 0 ? lifetime.signals : proc_open(&broker.proc);
    if (r < 0) {
        diag_add_error(diag, r, "cannot use /proc, which must be that of this PID namespace");
        return EXIT_REMIT_FAILED;
    }
    r = broker_start(&broker, plan, &lifetime.agent, diag);
    if (r == 0)
        see_agent_out(&lifetime);

    lifetime.agent = 0;
    family_kill(&broker.proc, 0);
    signal_supervisor(&lifetime, SIGCONT);
    if (r < 0)
        return EXIT_REMIT_FAILED;
    settle_files(&lifetime);

    /* Never released: no thread may add a record after the last. */
    pthread_mutex_lock(&broker.lock);
    if (plan->summarise)
        summary_describe(broker.summary, spool_run_id(plan->context->spool), diag);
    if (plan->context->state->ending == ENDING_SUPERVISOR_DIED && plan->supervisor > 0)
        diag_add_error(diag, 0, "the run was ended: %s", ending_text(ENDING_SUPERVISOR_DIED));
    return lifetime.status;
}
