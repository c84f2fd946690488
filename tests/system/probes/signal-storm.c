/*
 * signal-storm restart|interrupt ROUNDS
 *
 * Makes calls that fail if they happen twice, under a rapid timer, and prints how many signals
 * came. With "restart" the handler has SA_RESTART and no call may fail. With "interrupt" a call
 * may give EINTR, but then it must have had no effect: it is made again.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define INTERVAL_NS 150000

static volatile sig_atomic_t signals;
static bool restart;
static timer_t timer;

static void arm_timer(void)
{
    /* One shot at a time, so that a slow machine still gets some work done between signals. */
    const struct itimerspec once = { .it_value.tv_nsec = INTERVAL_NS };

    timer_settime(timer, 0, &once, NULL);
}

static void on_alarm(int number)
{
    (void)number;
    signals++;
    arm_timer();
}

static bool interrupted(int result, const char *call)
{
    if (result < 0 && (restart || errno != EINTR))
        err(1, "%s", call);
    return result < 0;
}

static int one_round(void)
{
    int fd;

    while (interrupted(mkdir("folder", 0755), "mkdir"))
        continue;
    while (interrupted(fd = open("folder/a", O_WRONLY | O_CREAT | O_EXCL, 0644), "open"))
        continue;
    if (close(fd) < 0)
        err(1, "close");
    while (interrupted(rename("folder/a", "folder/b"), "rename"))
        continue;
    while (interrupted(unlink("folder/b"), "unlink"))
        continue;
    while (interrupted(rmdir("folder"), "rmdir"))
        continue;
    return fd;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: signal-storm restart|interrupt ROUNDS");
    restart = strcmp(argv[1], "restart") == 0;

    struct sigaction action = { .sa_handler = on_alarm, .sa_flags = restart ? SA_RESTART : 0 };
    if (sigaction(SIGALRM, &action, NULL) < 0 || timer_create(CLOCK_MONOTONIC, NULL, &timer) < 0)
        err(2, "cannot set the timer");
    arm_timer();

    int first_fd = one_round();
    for (long round = strtol(argv[2], NULL, 10); round > 1; round--)
        if (one_round() != first_fd)
            errx(1, "an interrupted open left a descriptor behind");
    timer_delete(timer);
    printf("%d\n", signals);
    return 0;
}
