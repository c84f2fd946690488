#include "base/helper_path.h"
#include "cli/command.h"
#include "cli/corpus/handover.h"

static int hand_over(int argc, char **argv, struct diag *diag)
{
    cleanup_free char **arguments = calloc((size_t)argc + 2, sizeof(char *));
    char helper[PATH_MAX], self[PATH_MAX];

    if (helper_path("remit-corpus", helper, diag) < 0)
        return EXIT_USAGE;
    if (arguments && realpath("/proc/self/exe", self) &&
        setenv(REMIT_PROGRAM_VARIABLE, self, 1) == 0) {
        arguments[0] = helper;
        for (int i = 0; i < argc; i++)
            arguments[i + 1] = argv[i];
        execv(helper, arguments);
    }
    diag_add_error(diag, negative_errno(), "cannot start %s", helper);
    return EXIT_USAGE;
}

const struct command corpus_commands[] = {
    { "corpus", "Replay the bypass corpus, or measure command denylists", hand_over },
    { "import", "Turn another tool's settings into a policy", hand_over },
    { 0 },
};
