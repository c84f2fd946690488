#include "cli/command.h"

#include <getopt.h>
#include <stdio.h>

#include "base/text.h"

void command_bad_option(const char *command, int result, char **argv, struct diag *diag)
{
    const char letter[] = { '-', (char)optopt, '\0' };
    const char *word = argv[optind - 1];
    const char *option = optopt > 0 && optopt < 0x80 && !str_after(word, "--") ? letter : word;

    if (result == ':')
        diag_add_error(diag, 0, "%s needs a value; see remit %s --help", option, command);
    else
        diag_add_error(diag, 0, "unknown option %s; see remit %s --help", option, command);
}

int command_help_or_error(const char *command, const char *usage, int option, char **argv,
                          struct diag *diag)
{
    if (option == 'h') {
        fputs(usage, stdout);
        return EXIT_SUCCESS;
    }
    command_bad_option(command, option, argv, diag);
    return EXIT_USAGE;
}
