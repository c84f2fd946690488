#include <getopt.h>
#include <stdio.h>

#include <sodium.h>

#include "base/array.h"
#include "base/text.h"
#include "cli/command.h"

static const struct command *const tables[] = { run_commands, control_commands, policy_commands,
                                                audit_commands, corpus_commands };

static void print_usage(FILE *out)
{
    fputs("Usage: remit COMMAND [ARGUMENT]...\n\n"
          "Runs a command inside a written policy, with a signed record of what it writes.\n\n",
          out);
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
        for (const struct command *command = tables[i]; command->name; command++)
            fprintf(out, "  %-9s %s\n", command->name, command->summary);
    fputs("\nEach command takes --help.\n", out);
}

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
        for (const struct command *command = tables[i]; command->name; command++)
            if (str_equal(command->name, name))
                return command;
    return NULL;
}

static int dispatch(int argc, char **argv, struct diag *diag)
{
    if (argc < 2) {
        print_usage(stderr);
        return EXIT_USAGE;
    }
    if (str_equal(argv[1], "--help") || str_equal(argv[1], "-h") || str_equal(argv[1], "help")) {
        print_usage(stdout);
        return EXIT_SUCCESS;
    }
    if (str_equal(argv[1], "--version")) {
        puts("remit " REMIT_VERSION);
        return EXIT_SUCCESS;
    }

    const struct command *command = find_command(argv[1]);
    if (!command)
        return diag_error(diag, EXIT_USAGE, "unknown command \"%s\"; see remit --help", argv[1]);
    if (sodium_init() < 0)
        return diag_error(diag, EXIT_FAILURE, "cannot start libsodium");
    opterr = 0;
    return command->run(argc - 1, argv + 1, diag);
}

int main(int argc, char **argv)
{
    struct diag diag = { 0 };
    int status = dispatch(argc, argv, &diag);

    if (fflush(stdout) != 0 || ferror(stdout)) {
        diag_add_error(&diag, negative_errno(), "cannot write to standard output");
        if (status == EXIT_SUCCESS)
            status = EXIT_FAILURE;
    }
    diag_flush(&diag);
    return status;
}
