#include "cli/run/options.h"

#include <limits.h>

#include "base/bounds.h"
#include "base/text.h"
#include "cli/command.h"

int launch_request_init(struct launch_request *request, int argc, struct diag *diag)
{
    size_t room = (size_t)argc + 1;

    request->options.policies = request->policies = calloc(room, sizeof(char *));
    request->options.settings = request->settings = calloc(room, sizeof(char *));
    request->options.trusted_keys = request->trusted_keys = calloc(room, sizeof(char *));
    request->options.pinned_hosts = request->pinned_hosts = calloc(room, sizeof(char *));
    request->options.kept_fds = request->kept_fds = calloc(room, sizeof(int));
    request->options.ask_timeout_ms = ASK_TIMEOUT_SECONDS * 1000L;
    if (!request->policies || !request->settings || !request->trusted_keys ||
        !request->pinned_hosts || !request->kept_fds)
        return diag_error(diag, -ENOMEM, "out of memory");
    return 0;
}

void launch_request_free(struct launch_request *request)
{
    free((void *)request->policies);
    free((void *)request->settings);
    free((void *)request->trusted_keys);
    free((void *)request->pinned_hosts);
    free(request->kept_fds);
}

static int set_engine(struct run_options *options, const char *name, struct diag *diag)
{
    if (str_equal(name, "auto"))
        options->engine = ENGINE_AUTO;
    else if (str_equal(name, "broker"))
        options->engine = ENGINE_BROKER;
    else if (str_equal(name, "lsm"))
        options->engine = ENGINE_LSM;
    else
        return diag_error(diag, -EINVAL, "unknown engine \"%s\"; use auto, broker or lsm", name);
    return 0;
}

static int keep_fd(struct launch_request *request, const char *text, struct diag *diag)
{
    uint64_t fd = 0;

    if (text_to_u64(text, &fd) < 0 || fd > INT_MAX)
        return diag_error(diag, -EINVAL, "--keep-fd takes a descriptor's number, not \"%s\"", text);
    request->kept_fds[request->options.kept_fd_count++] = (int)fd;
    return 0;
}

static int set_ask_timeout(struct run_options *options, const char *text, struct diag *diag)
{
    uint64_t seconds = 0;

    if (text_to_u64(text, &seconds) < 0 || seconds > INT_MAX)
        return diag_error(diag, -EINVAL,
                          "--ask-timeout takes a whole number of seconds, not \"%s\"", text);
    options->ask_timeout_ms = (int64_t)seconds * 1000;
    return 0;
}

static int set_ask_command(struct run_options *options, const char *text, struct diag *diag)
{
    /* The shell exits with 0 on an empty command, which would approve everything. */
    if (text[strspn(text, " \t\n")] == '\0')
        return diag_error(diag, -EINVAL, "--ask-command is empty");
    options->ask_command = text;
    return 0;
}

int launch_request_take(struct launch_request *request, const char *command, int option,
                        char **argv, struct diag *diag)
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
    case OPTION_TRUST:
        request->trusted_keys[request->trusted_key_count++] = optarg;
        return 0;
    case OPTION_ADD_HOST:
        request->pinned_hosts[request->pinned_host_count++] = optarg;
        return 0;
    case OPTION_ASK_COMMAND:
        return set_ask_command(options, optarg, diag);
    case OPTION_ASK_TIMEOUT:
        return set_ask_timeout(options, optarg, diag);
    case OPTION_ENGINE:
        return set_engine(options, optarg, diag);
    case OPTION_USER:
        options->user = optarg;
        return 0;
    case OPTION_KEEP_FD:
        return keep_fd(request, optarg, diag);
    default:
        command_bad_option(command, option, argv, diag);
        return -EINVAL;
    }
}
