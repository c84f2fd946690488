/* Calls by which a process could put itself beyond the broker's sight. */
#include <fcntl.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>

#include "base/array.h"
#include "base/words.h"
#include "compiler/seccomp/syscalls.h"
#include "enforce/broker/handlers.h"
#include "enforce/broker/record.h"
#include "enforce/control/protocol.h"
#include "enforce/kernel.h"

#define CLONE_NEWTIME_FLAG 0x80

static int refuse_namespaces(struct call *call, const char *name, uint64_t flags)
{
    if (!(call->args[0] & flags))
        return CALL_CONTINUE;
    record_denial(call, (struct audit_event){ .op = "syscall", .path = name },
                  BUILT_IN_RULE("A run has no namespaces of its own; switch inner sandboxes off."));
    return -EPERM;
}

static int sys_clone(struct call *call)
{
    return refuse_namespaces(call, "clone", NAMESPACE_FLAGS);
}

static int sys_unshare(struct call *call)
{
    return refuse_namespaces(call, "unshare", NAMESPACE_FLAGS | CLONE_NEWTIME_FLAG);
}

/* `remit mcp` inside the run. Returns a descriptor on which the guard's exit status will come. */
static int join_guard(struct call *call)
{
    char server[NAME_MAX + 1];
    cleanup_fd int ours = -1, theirs = -1;
    cleanup_fd int input = call_take_descriptor(call, STDIN_FILENO);
    cleanup_fd int output = call_take_descriptor(call, STDOUT_FILENO);
    cleanup_fd int errors = call_take_descriptor(call, STDERR_FILENO);

    int r = input < 0    ? input
            : output < 0 ? output
            : errors < 0 ? errors
                         : message_pair(&ours, &theirs);
    if (r == 0)
        r = call_read_string(call, call->args[2], server, sizeof(server));
    if (r < 0)
        return r;

    const int fds[] = { theirs, input, output, errors };
    r = words_send(call->broker->context->warden, fds, ARRAY_SIZE(fds), REQUEST_JOIN, server);
    return r < 0 ? r : call_answer_fd(call, ours, O_CLOEXEC);
}

static int refuse_join(struct call *call)
{
    record_denial(call, (struct audit_event){ .op = "syscall", .path = "prctl" },
                  BUILT_IN_RULE("An MCP server cannot call the policy's servers."));
    return -EPERM;
}

static int sys_prctl(struct call *call)
{
    if (call_int(call, 0) == PR_REMIT && call->args[1] == REMIT_JOIN)
        return call->broker->of_server ? refuse_join(call) : join_guard(call);
    if (call_int(call, 0) == PR_REMIT)
        return PR_REMIT;

    /* The broker could no longer read its arguments. */
    if (call_int(call, 0) == PR_SET_DUMPABLE && call->args[1] == 0)
        return 0;
    return CALL_CONTINUE;
}

/* Once the broker's listener had closed, a survivor's own could wave its calls through. */
static int sys_seccomp(struct call *call)
{
    if (call_int(call, 0) == SECCOMP_SET_MODE_FILTER &&
        (call->args[1] & SECCOMP_FILTER_FLAG_NEW_LISTENER))
        return -EINVAL;
    return CALL_CONTINUE;
}

const struct handler self_handlers[] = {
    { "clone", sys_clone },
    { "unshare", sys_unshare },
    { "prctl", sys_prctl },
    { "seccomp", sys_seccomp },
    { 0 },
};
