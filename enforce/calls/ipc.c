/* System V shared memory, semaphores and queues: the run reaches only those that it made. */
#include <stdio.h>
#include <sys/ipc.h>
#include <sys/syscall.h>

#include "enforce/broker/handlers.h"
#include "enforce/broker/record.h"

struct ipc_object {
    int kind; /* The number of the call that makes such objects. */
    int id;
};

static bool is_own(const struct call *call, int kind, int id)
{
    struct ipc_object object = { kind, id };

    return set_has(&call->broker->own, &object, sizeof(object));
}

static int refuse(struct call *call, int id)
{
    char name[48];

    snprintf(name, sizeof(name), "System V object %d", id);
    return record_denial(call, (struct audit_event){ .op = "syscall", .path = name },
                         BUILT_IN_RULE("That object was made outside the run."));
}

static int make(const struct call *call, int flags_index, int flags)
{
    uint64_t args[3] = { call->args[0], call->args[1], call->args[2] };

    args[flags_index] = (unsigned)flags;
    return or_errno(syscall(call->number, args[0], args[1], args[2]));
}

/* The broker makes the call, to learn the identifier and whether the object is new. */
static int get(struct call *call)
{
    int flags_index = call->number == SYS_msgget ? 1 : 2, flags = call_int(call, flags_index);

    if (call_int(call, 0) == IPC_PRIVATE || (flags & IPC_CREAT)) {
        struct ipc_object made = { call->number, make(call, flags_index, flags | IPC_EXCL) };

        if (made.id >= 0)
            set_add(&call->broker->own, &made, sizeof(made));
        if (made.id != -EEXIST || (flags & IPC_EXCL))
            return made.id;
    }

    int id = make(call, flags_index, flags & ~IPC_CREAT);
    return id < 0 || is_own(call, call->number, id) ? id : refuse(call, id);
}

static int use(struct call *call, int kind)
{
    int id = call_int(call, 0);

    return is_own(call, kind, id) ? CALL_CONTINUE : refuse(call, id);
}

static int use_memory(struct call *call)
{
    return use(call, SYS_shmget);
}

static int use_semaphores(struct call *call)
{
    return use(call, SYS_semget);
}

static int use_queue(struct call *call)
{
    return use(call, SYS_msgget);
}

const struct handler ipc_handlers[] = {
    { "shmget", get },
    { "shmat", use_memory },
    { "shmctl", use_memory },
    { "semget", get },
    { "semop", use_semaphores },
    { "semtimedop", use_semaphores },
    { "semctl", use_semaphores },
    { "msgget", get },
    { "msgsnd", use_queue },
    { "msgrcv", use_queue },
    { "msgctl", use_queue },
    { 0 },
};
