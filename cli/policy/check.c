#include <getopt.h>
#include <stdio.h>

#include "cli/policy/commands.h"
#include "cli/policy/plan.h"
#include "cli/policy/rehearsal.h"
#include "compiler/expect.h"
#include "compiler/lint.h"

static const char usage[] =
    "Usage: remit check [OPTION]... FILE\n\n"
    "Reports the errors in a policy, a bundle or a preset, and runs its `expect` statements.\n"
    "Exits with 1 if there is an error or an expectation fails.\n\n"
    "  --plan            Show which mechanism enforces each rule\n" REHEARSAL_HELP;

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

static void print_summary(const char *name, const struct policy *policy, bool is_bundle,
                          struct expect_counts counts)
{
    const struct bundle *bundle = &policy->layers.items[FIRST_LAYER].bundle;
    size_t rules = bundle->tables.assignments.count;

    foreach (rule, &bundle->tables.rules)
        rules += rule->about.text != NULL;
    print_inert("", name, ": ");
    printf("ok, %zu rule%s", rules, plural(rules));
    if (is_bundle)
        printf(", %s%s", *bundle->signer ? "signed by " : "unsigned", bundle->signer);
    else
        printf(", %zu expectation%s met", counts.held, plural(counts.held));
    if (counts.overridden > 0)
        printf(", %zu inherited and overridden", counts.overridden);
    putchar('\n');
}

static int check(struct rehearsal *rehearsal, bool wants_plan, struct diag *diag)
{
    cleanup(policy_freep) struct policy *policy = NULL;
    struct policy_request request;
    struct program program;
    struct expect_counts counts;

    if (rehearsal_request(rehearsal, &request, diag) < 0 ||
        policy_load_program(&request, &policy, &program, diag) < 0 ||
        expect_run(&request, policy, &program, &counts, diag) < 0)
        return EXIT_FAILURE;
    policy_lint(policy, diag);
    diag_flush(diag);
    if (wants_plan)
        print_plan(policy);
    print_summary(request.files[0], policy, program.units.count == 0, counts);
    return EXIT_SUCCESS;
}

int command_check(int argc, char **argv, struct diag *diag)
{
    enum {
        PLAN = 0x100,
        WORKSPACE,
        SET
    };
    static const struct option options[] = {
        { "plan", no_argument, NULL, PLAN },
        { "workspace", required_argument, NULL, WORKSPACE },
        { "set", required_argument, NULL, SET },
        { "help", no_argument, NULL, 'h' },
        { 0 },
    };
    cleanup(rehearsal_free) struct rehearsal rehearsal = { 0 };
    bool wants_plan = false;

    for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        if (option == PLAN) {
            wants_plan = true;
        } else if (option == WORKSPACE) {
            rehearsal.named_workspace = optarg;
        } else if (option == SET) {
            list_add(&rehearsal.arena, &rehearsal.settings, optarg);
        } else if (option == 'h') {
            fputs(usage, stdout);
            return EXIT_SUCCESS;
        } else {
            command_bad_option("check", option, argv, diag);
            return EXIT_USAGE;
        }
    }
    if (argc - optind != 1)
        return diag_error(diag, EXIT_USAGE, "check takes one policy; see remit check --help");
    list_add(&rehearsal.arena, &rehearsal.files, argv[optind]);
    return check(&rehearsal, wants_plan, diag);
}
