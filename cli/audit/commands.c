#include <stdio.h>

#include "base/text.h"
#include "cli/audit/common.h"

static const struct command subcommands[] = {
    { "list", "List the recorded runs", audit_list },
    { "show", "Show a run's records", audit_show },
    { "report", "Sum up a run for a reviewer, as text or as a page", audit_report },
    { "attest", "Sign a run's provenance, as an in-toto statement", audit_attest },
    { "verify", "Check the whole log, or an exported run, against its signature", audit_verify },
    { "checkpoint", "Print the latest signed checkpoint, to keep elsewhere", audit_checkpoint },
    { "prove", "Prove that the log holds a record, or extends a checkpoint", audit_prove },
    { "export", "Write a run to a file that the public key alone verifies", audit_export },
    { "prune", "Drop old runs' records and saved originals", audit_prune },
    { 0 },
};

static void print_usage(FILE *out)
{
    fputs("Usage: remit audit COMMAND [ARGUMENT]...\n\n", out);
    for (const struct command *command = subcommands; command->name; command++)
        fprintf(out, "  %-11s %s\n", command->name, command->summary);
    fputs("\nEach command takes --help.\n", out);
}

static int run_audit(int argc, char **argv, struct diag *diag)
{
    if (argc < 2) {
        print_usage(stderr);
        return EXIT_USAGE;
    }
    if (str_equal(argv[1], "--help") || str_equal(argv[1], "-h")) {
        print_usage(stdout);
        return EXIT_SUCCESS;
    }
    for (const struct command *command = subcommands; command->name; command++)
        if (str_equal(command->name, argv[1]))
            return command->run(argc - 1, argv + 1, diag);
    return diag_error(diag, EXIT_USAGE, "unknown command \"audit %s\"; see remit audit --help",
                      argv[1]);
}

const struct command audit_commands[] = {
    { "audit", "Read, verify and prove the signed log of runs", run_audit },
    { 0 },
};
