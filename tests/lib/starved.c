/*
 * usage: starved BUNDLE STRIDE
 * Makes one allocation of each call fail, every STRIDEth in turn. The call must then fail cleanly,
 * or give the right answer.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <remit.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t nmemb, size_t size);
void *__libc_realloc(void *ptr, size_t size);

static long countdown;
static const char *path;
static struct remit_bundle *bundles[2];
static struct remit_policy *policy;

static bool starves(void)
{
    if (countdown == 0 || --countdown > 0)
        return false;
    errno = ENOMEM;
    return true;
}

void *malloc(size_t size)
{
    return starves() ? NULL : __libc_malloc(size);
}

void *calloc(size_t nmemb, size_t size)
{
    return starves() ? NULL : __libc_calloc(nmemb, size);
}

void *realloc(void *ptr, size_t size)
{
    return starves() ? NULL : __libc_realloc(ptr, size);
}

/* Each step gives an error, 0 for the right answer, or 1 for a wrong one. */

static int load(struct remit_error **error)
{
    remit_bundle_free(bundles[0]);
    bundles[0] = NULL;
    return remit_bundle_load(path, NULL, &bundles[0], error);
}

static int distrust(struct remit_error **error)
{
    static const char *const keys[] = {
        "ed25519:0000000000000000000000000000000000000000000000000000000000000000", NULL
    };
    struct remit_bundle *bundle = NULL;
    int r = remit_bundle_load(path, keys, &bundle, error);

    return r == -EKEYREJECTED ? 0 : r < 0 ? r : 1;
}

static int decide(struct remit_error **error)
{
    const struct remit_action denied[] = {
        { sizeof(*denied), REMIT_READ, .target = ".env" },
        { sizeof(*denied), REMIT_MODIFY, .target = path },
        { sizeof(*denied), REMIT_HTTP, .target = "https://api.example.com/v1/%61dmin" },
        { sizeof(*denied), REMIT_EXEC, .target = "/usr/bin/env",
          .argv = (const char *const[]){ "env", "--forbidden", NULL } },
    };
    struct remit_decision decision = { .size = sizeof(decision) };
    int r = 0;

    for (size_t i = 0; r == 0 && i < sizeof(denied) / sizeof(*denied); i++) {
        r = remit_decide(policy, &denied[i], &decision, error);
        r = decision.verdict == REMIT_DENY ? r : 1;
    }
    return r;
}

static int bind(struct remit_error **error)
{
    const struct remit_policy_options options = {
        .size = sizeof(options),
        .bundles = (const struct remit_bundle *const *)bundles,
        .workspace = ".",
        .variables = (const char *const[]){ "DATA=data", NULL },
    };

    remit_policy_free(policy);
    policy = NULL;
    int r = remit_policy_bind(&options, &policy, error);
    return r < 0 ? r : decide(error);
}

static int spawn(struct remit_error **error)
{
    const struct remit_run_options options = { sizeof(options),
                                               .argv = (const char *const[]){ "true", NULL } };
    struct remit_run *run = NULL;
    int r = remit_run_spawn(policy, &options, &run, error);

    if (r == 0)
        r = remit_run_wait(run, -1);
    remit_run_free(run);
    return r;
}

static int read_records(struct remit_error **error)
{
    struct remit_records *records = NULL;
    int r = remit_records_open(remit_policy_state_directory(policy), NULL, &records, error);
    bool ended = false;

    while (r >= 0 && (r = remit_records_next(records, error)) > 0)
        ended = strcmp(remit_records_field(records, "op"), "end") == 0;
    remit_records_free(records);
    return r < 0 ? r : !ended;
}

static int count_fds(void)
{
    int count = 0;

    for (int fd = 0; fd < 64; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

int main(int argc, char **argv)
{
    int (*const steps[])(struct remit_error **) = { load,   distrust, bind,
                                                    decide, spawn,    read_records };
    long stride = argc == 3 ? strtol(argv[2], NULL, 10) : 1, failures = 0;
    int fds = count_fds();

    path = argv[1];
    for (size_t i = 0; i < sizeof(steps) / sizeof(*steps); i++)
        for (long nth = 1, left = 0; left == 0; nth += stride) {
            struct remit_error *error = NULL;

            countdown = nth;
            int r = steps[i](&error);
            left = countdown;
            countdown = 0;
            failures += r < 0;
            if (r > 0 || (r < 0 && left > 0) || count_fds() != fds || wait(NULL) >= 0) {
                printf("step %zu, allocation %ld: %d %s\n", i, nth, r,
                       error ? remit_error_message(error) : "");
                return 1;
            }
            remit_error_free(error);
        }
    printf("%ld\n", failures);
    return 0;
}
