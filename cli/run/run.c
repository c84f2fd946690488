#include <stdio.h>

#include "cli/run/commands.h"
#include "cli/run/options.h"
#include "enforce/sandbox.h"

static const char usage[] =
    "Usage: remit run [OPTION]... [--] COMMAND [ARGUMENT]...\n"
    "\n"
    "Runs COMMAND confined, and records what it writes, runs, reaches and is denied.\n"
    "\n" LAUNCH_OPTIONS_HELP
    "      --keep-fd N          pass descriptor N on; all others above 2 are closed\n"
    "  -q, --quiet              print no summary\n"
    "\n"
    "Exits as COMMAND does; 125 if remit fails, 126 if COMMAND cannot run, 127 if it is not "
    "found,\n"
    "and 137 if the run is revoked or reaches its time limit.\n";

static const struct option long_options[] = {
    LAUNCH_OPTIONS,
    { "keep-fd", required_argument, NULL, OPTION_KEEP_FD },
    { "quiet", no_argument, NULL, 'q' },
    { 0 },
};

int command_run(int argc, char **argv, struct diag *diag)
{
    cleanup(launch_request_free) struct launch_request request = { 0 };

    if (launch_request_init(&request, argc, diag) < 0)
        return EXIT_REMIT_FAILED;
    for (int option; (option = getopt_long(argc, argv, "+:p:qh", long_options, NULL)) != -1;) {
        if (option == 'h') {
            fputs(usage, stdout);
            return EXIT_SUCCESS;
        }
        if (launch_request_take(&request, "run", option, argv, diag) < 0)
            return EXIT_REMIT_FAILED;
    }
    if (optind == argc)
        return diag_error(diag, EXIT_REMIT_FAILED, "no command to run; see remit run --help");
    request.options.argv = argv + optind;
    return run_command(&request.options, diag);
}
