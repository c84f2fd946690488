#include <stdio.h>
#include <sys/utsname.h>

#include "base/state.h"
#include "base/text.h"
#include "cli/run/commands.h"
#include "enforce/kernel.h"
#include "enforce/limits.h"
#include "enforce/lsm/engine.h"
#include "enforce/net/census.h"

static const char usage[] = "Usage: remit doctor\n"
                            "\n"
                            "Says what this machine can enforce, and how to get the rest.\n"
                            "Exits 1 if remit cannot run here.\n";

static void print_finding(const char *grade, const char *subject, const char *remark)
{
    cleanup_buf struct buf inert = { 0 };

    text_make_inert(&inert, remark, strlen(remark));
    printf("%-8s %s%s%s\n", grade, subject, *remark ? ": " : "", buf_str(&inert));
}

static bool print_requirements(const struct kernel *kernel)
{
    struct requirement requirements[REQUIREMENT_COUNT];
    bool all = true;

    kernel_requirements(kernel, requirements);
    for (size_t i = 0; i < REQUIREMENT_COUNT; i++) {
        const struct requirement *requirement = &requirements[i];

        print_finding(requirement->met ? "ok" : "missing", requirement->name,
                      requirement->met ? "" : requirement->cure);
        all &= requirement->met;
    }
    return all;
}

static void print_refinements(const struct kernel *kernel)
{
    print_finding("ok", "signals stay inside a run",
                  kernel->landlock_abi >= LANDLOCK_ABI_SCOPES
                      ? "by Landlock"
                      : "by the broker; from Linux 6.12, by Landlock");
    bool census = census_is_possible();
    print_finding(
        census ? "ok" : "limited", "socket diagnostics",
        census
            ? ""
            : "a run cannot use loopback or look up names; load tcp_diag, udp_diag and unix_diag");
    print_finding("limit", "memory", limits_mechanism(LIMIT_MEMORY));
    print_finding("limit", "processes", limits_mechanism(LIMIT_PROCESSES));
    print_finding(
        kernel->takes_descriptors ? "ok" : "limited", "pidfd_getfd",
        kernel->takes_descriptors
            ? ""
            : "threads cannot sendmsg on a stream; allow it in the container's seccomp profile");
}

static void print_lsm_engine(void)
{
    cleanup_diag struct diag causes = { 0 };

    if (lsm_probe(&causes) == 0)
        puts("The lsm engine works too, and is what --engine auto takes.");
    else
        printf("The lsm engine cannot run here:\n%s", buf_str(&causes.text));
}

int command_doctor(int argc, char **argv, struct diag *diag)
{
    struct utsname system = { 0 };
    struct kernel kernel;
    char state[PATH_MAX];

    if (argc == 2 && (str_equal(argv[1], "--help") || str_equal(argv[1], "-h"))) {
        fputs(usage, stdout);
        return EXIT_SUCCESS;
    }
    if (argc > 1)
        return diag_error(diag, EXIT_USAGE, "unexpected \"%s\"; see remit doctor --help", argv[1]);

    kernel_probe(&kernel);
    if (kernel.inside_run)
        return diag_error(diag, EXIT_FAILURE, "this is inside a run; ask from outside it");
    uname(&system);
    printf("Linux %s, Landlock ABI %d\n\n", system.release,
           kernel.landlock_abi > 0 ? kernel.landlock_abi : 0);

    bool usable = print_requirements(&kernel);
    if (usable)
        print_refinements(&kernel);
    if (state_directory(state, diag) < 0)
        return EXIT_FAILURE;
    print_finding("state", "directory", state);
    printf("\nThe broker engine %s.\n", usable ? "works here" : "cannot run here");
    if (usable)
        print_lsm_engine();
    return usable ? EXIT_SUCCESS : EXIT_FAILURE;
}
