/* kill-at N COMMAND...: kills COMMAND as it enters its Nth system call that changes a file. */
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXIT_KILLED (128 + SIGKILL)
#define SYSCALL_STOP (SIGTRAP | 0x80)

static bool is_entering_a_change(pid_t pid)
{
    static const unsigned long changes[] = {
        SYS_write,     SYS_copy_file_range, SYS_ftruncate, SYS_renameat2, SYS_unlinkat,
        SYS_mkdirat,   SYS_symlinkat,       SYS_mknodat,   SYS_linkat,    SYS_fchmodat,
        SYS_utimensat, SYS_setxattr,        SYS_fchownat,  SYS_fdatasync, SYS_removexattr,
#ifdef SYS_chmod
        SYS_chmod,     SYS_renameat,
#endif
    };
    struct __ptrace_syscall_info call;

    if (ptrace(PTRACE_GET_SYSCALL_INFO, pid, sizeof(call), &call) < 0 ||
        call.op != PTRACE_SYSCALL_INFO_ENTRY)
        return false;
    for (size_t i = 0; i < sizeof(changes) / sizeof(changes[0]); i++)
        if (call.entry.nr == changes[i])
            return true;
    return false;
}

int main(int argc, char **argv)
{
    long left = argc > 2 ? strtol(argv[1], NULL, 10) : 0;
    pid_t pid = left > 0 ? fork() : -1;
    int status = 0;

    if (pid == 0 && ptrace(PTRACE_TRACEME, 0, 0, 0) == 0)
        execv(argv[2], argv + 2);
    if (pid <= 0 || waitpid(pid, &status, 0) < 0 ||
        ptrace(PTRACE_SETOPTIONS, pid, 0, PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL) < 0) {
        perror("kill-at");
        return 125;
    }
    for (long signal = 0; ptrace(PTRACE_SYSCALL, pid, 0, signal) == 0;) {
        if (waitpid(pid, &status, 0) < 0 || !WIFSTOPPED(status))
            break;
        signal = WSTOPSIG(status) == SYSCALL_STOP ? 0 : WSTOPSIG(status);
        if (signal == 0 && is_entering_a_change(pid) && --left == 0) {
            kill(pid, SIGKILL);
            waitpid(pid, NULL, 0);
            return EXIT_KILLED;
        }
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : 125;
}
