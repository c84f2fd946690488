#include <getopt.h>
#include <limits.h>
#include <stdio.h>

#include "base/text.h"
#include "cli/run/commands.h"
#include "enforce/run.h"
#include "enforce/sandbox.h"

static const char usage[] =
    "Usage: remit run [OPTION]... [--] COMMAND [ARGUMENT]...\n"
    "\n"
    "Runs COMMAND confined, and records what it writes, runs and is denied.\n"
    "\n"
    "  -p, --policy FILE     a .pol file, a bundle or a preset, in place of `default`;\n"
    "                        each further one can only tighten the first\n"
    "      --workspace DIR   the value of $WORKSPACE (default: the current directory)\n"
    "      --set NAME=VALUE  bind a variable of the policy\n"
    "      --engine ENGINE   auto (the default) or broker\n"
    "      --keep-fd N       pass descriptor N on; all others above 2 are closed\n"
    "  -q, --quiet           print no summary\n"
    "\n"
    "Exits as COMMAND does; 125 if remit fails, 126 if COMMAND cannot run, 127 if it is not "
    "found.\n";

enum {
    OPTION_WORKSPACE = 256,
    OPTION_SET,
    OPTION_ENGINE,
    OPTION_KEEP_FD,
};

static const struct option long_options[] = {
    { "policy", required_argument, NULL, 'p' },
    { "workspace", required_argument, NULL, OPTION_WORKSPACE },
    { "set", required_argument, NULL, OPTION_SET },
    { "engine", required_argument, NULL, OPTION_ENGINE },
    { "keep-fd", required_argument, NULL, OPTION_KEEP_FD },
    { "quiet", no_argument, NULL, 'q' },
    { "help", no_argument, NULL, 'h' },
    { 0 },
};

/* Each list has room for every argument. */
struct request {
    struct run_options options;
    const char **policies;
    const char **settings;
    int *kept_fds;
};

static void request_free(struct request *request)
{
    free((void *)request->policies);
    free((void *)request->settings);
    free(request->kept_fds);
}

static int check_engine(const char *name, struct diag *diag)
{
    if (str_equal(name, "auto") || str_equal(name, "broker"))
        return 0;
    if (str_equal(name, "lsm"))
        return diag_error(diag, -EOPNOTSUPP, "this version has no lsm engine; use --engine broker");
    return diag_error(diag, -EINVAL, "unknown engine \"%s\"; use auto or broker", name);
}

static int keep_fd(struct request *request, const char *text, struct diag *diag)
{
    uint64_t fd = 0;

    if (text_to_u64(text, &fd) < 0 || fd > INT_MAX)
        return diag_error(diag, -EINVAL, "--keep-fd takes a descriptor's number, not \"%s\"", text);
    request->kept_fds[request->options.kept_fd_count++] = (int)fd;
    return 0;
}

static int take_option(struct request *request, int option, char **argv, struct diag *diag)
{
    struct run_options *options = &request->options;

    switch (option) {
    case 'p':
        request->policies[options->policy_count++] = optarg;
        return 0;
    case 'q':
        options->quiet = true;
        return 0;
    case OPTION_WORKSPACE:
        options->workspace = optarg;
        return 0;
    case OPTION_SET:
        request->settings[options->setting_count++] = optarg;
        return 0;
    case OPTION_ENGINE:
        return check_engine(optarg, diag);
    case OPTION_KEEP_FD:
        return keep_fd(request, optarg, diag);
    default:
        command_bad_option("run", option, argv, diag);
        return -EINVAL;
    }
}

int command_run(int argc, char **argv, struct diag *diag)
{
    cleanup(request_free) struct request request = {
        .policies = calloc((size_t)argc, sizeof(char *)),
        .settings = calloc((size_t)argc, sizeof(char *)),
        .kept_fds = calloc((size_t)argc, sizeof(int)),
    };

    if (!request.policies || !request.settings || !request.kept_fds)
        return diag_error(diag, EXIT_REMIT_FAILED, "out of memory");
    for (int option; (option = getopt_long(argc, argv, "+:p:qh", long_options, NULL)) != -1;) {
        if (option == 'h') {
            fputs(usage, stdout);
            return EXIT_SUCCESS;
        }
        if (take_option(&request, option, argv, diag) < 0)
            return EXIT_REMIT_FAILED;
    }
    if (optind == argc)
        return diag_error(diag, EXIT_REMIT_FAILED, "no command to run; see remit run --help");

    request.options.argv = argv + optind;
    request.options.policies = request.policies;
    request.options.settings = request.settings;
    request.options.kept_fds = request.kept_fds;
    return run_command(&request.options, diag);
}
