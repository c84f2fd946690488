#include <getopt.h>
#include <stdio.h>
#include <sys/utsname.h>

#include "audit/json.h"
#include "base/state.h"
#include "base/text.h"
#include "cli/run/commands.h"
#include "enforce/kernel.h"
#include "enforce/limits.h"
#include "enforce/lsm/engine.h"
#include "enforce/net/census.h"

static const char usage[] = "Usage: remit doctor [--json]\n"
                            "\n"
                            "Says what this machine can enforce, and how to get the rest.\n"
                            "Exits 1 if remit cannot run here.\n"
                            "\n"
                            "  --json   Print one JSON object\n";

struct report {
    bool json;
    struct buf findings;
    bool broker_works, lsm_works;
    struct diag lsm_causes;
};

static void report_free(struct report *report)
{
    buf_free(&report->findings);
    diag_free(&report->lsm_causes);
}

static void add_finding(struct report *report, const char *grade, const char *subject,
                        const char *remark)
{
    struct buf *out = &report->findings;

    if (report->json) {
        buf_printf(out, "%s{\"grade\":\"%s\"", out->size > 0 ? "," : "", grade);
        json_add_text(out, "subject", subject);
        json_add_text(out, "remark", remark);
        buf_add_char(out, '}');
        return;
    }
    buf_printf(out, "%-8s %s%s", grade, subject, *remark ? ": " : "");
    text_make_inert(out, remark, strlen(remark));
    buf_add_char(out, '\n');
}

static bool add_requirements(struct report *report, const struct kernel *kernel)
{
    struct requirement requirements[REQUIREMENT_COUNT];
    bool all = true;

    kernel_requirements(kernel, requirements);
    for (size_t i = 0; i < REQUIREMENT_COUNT; i++) {
        const struct requirement *requirement = &requirements[i];

        add_finding(report, requirement->met ? "ok" : "missing", requirement->name,
                    requirement->met ? "" : requirement->cure);
        all &= requirement->met;
    }
    return all;
}

static void add_refinements(struct report *report, const struct kernel *kernel)
{
    add_finding(report, "ok", "signals stay inside a run",
                kernel->landlock_abi >= LANDLOCK_ABI_SCOPES
                    ? "by Landlock"
                    : "by the broker; from Linux 6.12, by Landlock");
    bool census = census_is_possible();
    add_finding(
        report, census ? "ok" : "limited", "socket diagnostics",
        census
            ? ""
            : "a run cannot use loopback or look up names; load tcp_diag, udp_diag and unix_diag");
    add_finding(report, "limit", "memory", limits_mechanism(LIMIT_MEMORY));
    add_finding(report, "limit", "processes", limits_mechanism(LIMIT_PROCESSES));
    add_finding(
        report, kernel->takes_descriptors ? "ok" : "limited", "pidfd_getfd",
        kernel->takes_descriptors
            ? ""
            : "threads cannot sendmsg on a stream; allow it in the container's seccomp profile");
}

static void add_text(struct buf *out, const struct report *report, const char *release, int abi)
{
    buf_printf(out, "Linux %s, Landlock ABI %d\n\n%s\nThe broker engine %s.\n", release, abi,
               buf_str(&report->findings), report->broker_works ? "works here" : "cannot run here");
    if (report->lsm_works)
        buf_add_str(out, "The lsm engine works too, and is what --engine auto takes.\n");
    else if (report->broker_works)
        buf_printf(out, "The lsm engine cannot run here:\n%s", buf_str(&report->lsm_causes.text));
}

static void add_json(struct buf *out, const struct report *report, const char *release, int abi)
{
    buf_printf(out, "{\"broker\":%s,\"lsm\":%s", report->broker_works ? "true" : "false",
               report->lsm_works ? "true" : "false");
    if (report->broker_works && !report->lsm_works)
        json_add_text(out, "lsm_causes", buf_str(&report->lsm_causes.text));
    json_add_text(out, "kernel", release);
    buf_printf(out, ",\"landlock_abi\":%d,\"findings\":[%s]}\n", abi, buf_str(&report->findings));
}

static int examine(struct report *report, struct diag *diag)
{
    cleanup_buf struct buf out = { 0 };
    struct utsname system = { 0 };
    struct kernel kernel;
    char state[PATH_MAX];

    kernel_probe(&kernel);
    if (kernel.inside_run)
        return diag_error(diag, EXIT_FAILURE, "this is inside a run; ask from outside it");
    report->broker_works = add_requirements(report, &kernel);
    if (report->broker_works) {
        add_refinements(report, &kernel);
        report->lsm_works = lsm_probe(&report->lsm_causes) == 0;
    }
    bool has_state = state_directory(state, diag) == 0;
    if (has_state)
        add_finding(report, "state", "directory", state);

    uname(&system);
    (report->json ? add_json : add_text)(&out, report, system.release,
                                         kernel.landlock_abi > 0 ? kernel.landlock_abi : 0);
    if (out.failed || report->findings.failed)
        return diag_error(diag, EXIT_FAILURE, "out of memory");
    fputs(buf_str(&out), stdout);
    return report->broker_works && has_state ? EXIT_SUCCESS : EXIT_FAILURE;
}

int command_doctor(int argc, char **argv, struct diag *diag)
{
    static const struct option options[] = { { "json", no_argument, NULL, 'j' },
                                             { "help", no_argument, NULL, 'h' },
                                             { 0 } };
    cleanup(report_free) struct report report = { 0 };

    for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        if (option != 'j')
            return command_help_or_error("doctor", usage, option, argv, diag);
        report.json = true;
    }
    if (optind < argc)
        return diag_error(diag, EXIT_USAGE, "unexpected \"%s\"; see remit doctor --help",
                          argv[optind]);
    return examine(&report, diag);
}
