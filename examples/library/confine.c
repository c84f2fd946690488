/*
 * Runs a command under a signed bundle, in the current directory, and lists what it wrote and was
 * denied.
 *
 *     cc confine.c -o confine $(pkg-config --cflags --libs remit)
 *     ./confine team.bundle ed25519:... make
 */
#include <stdio.h>
#include <string.h>

#include <remit.h>

#define EXIT_NOT_RUN 125

static int bind_here(const char *path, const char *key, struct remit_policy **ret,
                     struct remit_error **error)
{
    const char *const trusted_keys[] = { key, NULL };
    struct remit_bundle *bundle = NULL;

    int r = remit_bundle_load(path, trusted_keys, &bundle, error);
    if (r < 0)
        return r;

    const struct remit_bundle *const bundles[] = { bundle, NULL };
    const struct remit_policy_options options = {
        .size = sizeof(options),
        .bundles = bundles,
        .workspace = ".",
    };
    r = remit_policy_bind(&options, ret, error);
    remit_bundle_free(bundle);
    return r;
}

static int predict(const struct remit_policy *policy, const char *path, struct remit_error **error)
{
    const struct remit_action action = {
        .size = sizeof(action),
        .operation = REMIT_READ,
        .target = path,
    };
    struct remit_decision decision = { .size = sizeof(decision) };

    int r = remit_decide(policy, &action, &decision, error);
    if (r == 0 && decision.verdict == REMIT_DENY)
        printf("%s is out of reach, by %s\n", path, decision.rule);
    return r;
}

static int report(const struct remit_policy *policy, const char *run, struct remit_error **error)
{
    struct remit_records *records = NULL;

    int r = remit_records_open(remit_policy_state_directory(policy), run, &records, error);
    while (r >= 0 && (r = remit_records_next(records, error)) > 0) {
        const char *verdict = remit_records_field(records, "verdict");

        /* As JSON, because a file's name could hold anything. */
        if (remit_records_field(records, "sha256") || (verdict && strcmp(verdict, "deny") == 0))
            fputs(remit_records_json(records), stdout);
    }
    remit_records_free(records);
    return r;
}

/* Returns the command's exit status, or an error. */
static int confine(const struct remit_policy *policy, char **command, struct remit_error **error)
{
    const struct remit_run_options options = {
        .size = sizeof(options),
        .argv = (const char *const *)command,
        .fds = (const int[]){ 0, 1, 2 },
        .fd_count = 3,
        .flags = REMIT_RUN_FOREGROUND,
    };
    struct remit_run *run = NULL;

    fflush(stdout);
    int r = remit_run_spawn(policy, &options, &run, error);
    if (r < 0)
        return r;

    int status = remit_run_wait(run, -1);
    r = report(policy, remit_run_id(run), error);
    remit_run_free(run);
    return r < 0 ? r : status;
}

int main(int argc, char **argv)
{
    struct remit_policy *policy = NULL;
    struct remit_error *error = NULL;

    if (argc < 4) {
        fputs("Usage: confine BUNDLE KEY COMMAND [ARGUMENT]...\n", stderr);
        return EXIT_NOT_RUN;
    }
    int r = bind_here(argv[1], argv[2], &policy, &error);
    if (r == 0)
        r = predict(policy, ".env", &error);
    if (r == 0)
        r = confine(policy, argv + 3, &error);
    if (r < 0)
        fprintf(stderr, "confine: %s\n", error ? remit_error_message(error) : strerror(-r));
    remit_error_free(error);
    remit_policy_free(policy);
    return r < 0 ? EXIT_NOT_RUN : r;
}
