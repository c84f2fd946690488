/*
 * usage: host BUNDLE KEY [USER]
 * A host of the installed library, in a workspace from test_library.py. USER is for root to become.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>
#include <remit.h>

#define STRINGS(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define SHELL(script) STRINGS("sh", "-c", script)
#define OPTIONS(...) \
    (&(struct remit_run_options){ sizeof(struct remit_run_options), .argv = __VA_ARGS__ })
#define THREADS 12

static const char *bundle_path, *key, *user;
static struct remit_bundle *bundle;
static struct remit_policy *policy;
static struct remit_error *error;

static int bind(const struct remit_bundle *chosen, struct remit_policy_options options,
                struct remit_policy **ret, struct remit_error **ret_error)
{
    options.size = sizeof(options);
    options.bundles = (const struct remit_bundle *const[]){ chosen, NULL };
    options.workspace = options.workspace ? options.workspace : ".";
    options.user = user;
    options.variables = options.variables ? options.variables : STRINGS("DATA=data");
    return remit_policy_bind(&options, ret, ret_error);
}

static void assert_failure(int r, int expected, const char *words)
{
    assert_int_equal(r, -expected);
    if (!strstr(remit_error_message(error), words))
        fail_msg("%s", remit_error_message(error));
    remit_error_free(error);
    error = NULL;
}

static struct remit_run *spawn(const struct remit_policy *under,
                               const struct remit_run_options *options)
{
    struct remit_run *run = NULL;

    if (remit_run_spawn(under, options, &run, &error) < 0)
        fail_msg("%s", remit_error_message(error));
    return run;
}

static int finish(struct remit_run *run)
{
    int status = remit_run_wait(run, -1);

    remit_run_free(run);
    return status;
}

/* A run whose shell has started, and whose output is *RET_OUTPUT. */
static struct remit_run *spawn_sleeper(int *ret_output)
{
    int ends[2];
    char byte;

    assert_int_equal(pipe(ends), 0);
    struct remit_run *run = spawn(policy, OPTIONS(SHELL("sleep 600 & echo; wait"),
                                                  .fds = (int[]){ -1, ends[1] }, .fd_count = 2));
    close(ends[1]);
    assert_int_equal(read(ends[0], &byte, 1), 1);
    *ret_output = ends[0];
    return run;
}

/* The pipe ends only when the last process of the run does. */
static void assert_output(int fd, const char *expected)
{
    FILE *stream = fdopen(fd, "r");
    char text[512] = "";

    assert_int_equal(fread(text, 1, sizeof(text) - 1, stream), strlen(expected));
    assert_string_equal(text, expected);
    fclose(stream);
}

static int count_records(const struct remit_policy *under, const struct remit_run *run,
                         const char *field, const char *value)
{
    struct remit_records *records = NULL;
    int count = 0;

    int r =
        remit_records_open(remit_policy_state_directory(under), remit_run_id(run), &records, NULL);
    while (r >= 0 && (r = remit_records_next(records, NULL)) > 0) {
        const char *found = remit_records_field(records, field);

        count += found && strcmp(found, value) == 0;
    }
    remit_records_free(records);
    return r < 0 ? r : count;
}

static void test_bundles_are_verified(void **state)
{
    static char bytes[1 << 20];
    FILE *file = fopen(bundle_path, "r");
    size_t size = fread(bytes, 1, sizeof(bytes), file);
    struct remit_bundle *other = NULL;

    (void)state;
    fclose(file);
    assert_string_equal(remit_bundle_signer(bundle), key);
    assert_failure(remit_bundle_load("none", NULL, &other, &error), ENOENT, "none");
    assert_failure(remit_bundle_load(".env", NULL, &other, &error), EBADMSG, "not a bundle");
    assert_failure(remit_bundle_load("open.bundle", STRINGS(key), &other, &error), ENOKEY,
                   "not signed");
    assert_failure(remit_bundle_parse(bytes, size, STRINGS("x"), &other, &error), EINVAL, "keygen");
    assert_failure(remit_bundle_parse(bytes, size - 1, NULL, &other, &error), EBADMSG, "cut short");
    bytes[size - 1] ^= 1;
    assert_failure(remit_bundle_parse(bytes, size, NULL, &other, &error), EBADMSG, "bad signature");
    assert_null(other);
    bytes[size - 1] ^= 1;
    assert_int_equal(remit_bundle_parse(bytes, size, STRINGS(key), &other, NULL), 0);
    assert_string_equal(remit_bundle_digest(other), remit_bundle_digest(bundle));

    struct remit_policy *from_memory = NULL;
    assert_int_equal(bind(other, (struct remit_policy_options){ 0 }, &from_memory, NULL), 0);
    remit_bundle_free(other);
    assert_int_equal(finish(spawn(from_memory, OPTIONS(STRINGS("cat", ".env")))), 1);
    remit_policy_free(from_memory);
}

static void test_the_verified_bytes_run(void **state)
{
    struct remit_bundle *open_bundle = NULL;
    struct remit_policy *open_policy = NULL;

    (void)state;
    assert_int_equal(remit_bundle_load("open.bundle", NULL, &open_bundle, NULL), 0);
    assert_int_equal(bind(open_bundle, (struct remit_policy_options){ 0 }, &open_policy, NULL), 0);
    assert_int_equal(finish(spawn(open_policy, OPTIONS(STRINGS("cat", ".env")))), 0);
    remit_policy_free(open_policy);
    remit_bundle_free(open_bundle);

    assert_int_equal(rename("open.bundle", bundle_path), 0);
    struct remit_run *run = spawn(policy, OPTIONS(SHELL("cat .env || rm -f team.bundle")));
    assert_int_equal(remit_run_wait(run, -1), 1);
    assert_int_equal(count_records(policy, run, "policy", remit_bundle_digest(bundle)), 1);
    assert_int_equal(count_records(policy, run, "because", "A policy in use cannot be changed."),
                     1);
    remit_run_free(run);
}

static void test_mistakes_are_described(void **state)
{
    struct remit_policy *none = NULL;
    struct remit_run *run = NULL;
    struct remit_records *records = NULL;

#define BIND(...) bind(bundle, (struct remit_policy_options){ __VA_ARGS__ }, &none, &error)
#define SPAWN(...) remit_run_spawn(policy, OPTIONS(STRINGS("true"), __VA_ARGS__), &run, &error)
    (void)state;
    assert_failure(BIND(.variables = STRINGS("DATE=x")), EINVAL, "$DATE");
    assert_failure(BIND(.workspace = ".env"), ENOTDIR, "workspace");
    assert_failure(BIND(.program = "remit"), EINVAL, "absolute");
    assert_failure(BIND(.program = "/nonexistent"), ENOENT, "/nonexistent");
    assert_failure(BIND(.program = "/bin/true"), EPROTO, "no answer");
    assert_failure(SPAWN(.engine = "steam"), ECANCELED, "unknown engine");
    assert_failure(SPAWN(.directory = "none"), ECANCELED, "cannot start in none");
    assert_failure(SPAWN(.fds = (int[]){ 0, 40 }, .fd_count = 2), EBADF, "fds[1]");
    assert_failure(SPAWN(.flags = 1U << 20), EINVAL, "flags");
    assert_failure(remit_records_open("none", NULL, &records, &error), ENOENT, "none");
    assert_failure(remit_records_open(remit_policy_state_directory(policy), "z", &records, &error),
                   ENOENT, "no run");
    assert_true(!none && !run && !records);
    assert_int_equal(finish(spawn(policy, OPTIONS(STRINGS("--no-such-command")))), 127);
}

static void test_structs_can_grow(void **state)
{
    struct {
        struct remit_action known;
        uint64_t later;
    } action = { { sizeof(action), REMIT_READ, .target = "sub" }, 0 };
    struct remit_decision decision = { .size = sizeof(decision) };

    (void)state;
    assert_int_equal(remit_decide(policy, &action.known, &decision, NULL), 0);
    assert_int_equal(decision.verdict, REMIT_ALLOW);
    action.later = 1;
    assert_failure(remit_decide(policy, &action.known, &decision, &error), E2BIG, "does not know");
    assert_int_equal(decision.verdict, REMIT_DENY);
    action.known.size = 0;
    assert_failure(remit_decide(policy, &action.known, &decision, &error), EINVAL, "sizeof");
    action.known.size = sizeof(action.known);
    action.known.labels = UINT64_C(1) << 40;
    assert_failure(remit_decide(policy, &action.known, &decision, &error), EINVAL, "no label");
}

static void test_the_caller_chooses_what_the_command_gets(void **state)
{
    int ends[2], stray = fcntl(STDERR_FILENO, F_DUPFD, 9);
    const char *script = "echo $CI ${TOKEN-dropped} ${LANG-unset} ${HOME##*/} $(basename $(pwd));"
                         "for n in 3 4 5 6 7 8 9; do (echo $n >&$n) || :; done; cat; exit 7";

    (void)state;
    assert_int_equal(pipe(ends), 0);
    struct remit_run *run = spawn(
        policy, OPTIONS(SHELL(script), .directory = "sub",
                        .environment = STRINGS("PATH=/usr/bin:/bin", "CI=1", "TOKEN=2", "HOME=/"),
                        .fds = (int[]){ -1, ends[1], -1, -1, ends[1] }, .fd_count = 5));
    close(ends[1]);
    close(stray);
    assert_output(ends[0], "1 dropped unset home sub\n4\n");
    assert_int_equal(poll(&(struct pollfd){ remit_run_fd(run), POLLIN, 0 }, 1, -1), 1);
    assert_int_equal(remit_run_wait(run, 0), 7);
    assert_int_equal(remit_run_signal(run, SIGTERM), -ESRCH);
    assert_int_equal(remit_run_stop(run), 7);
    remit_run_free(run);
}

static void test_records_span_pages(void **state)
{
    struct remit_run *run = spawn(policy, OPTIONS(SHELL("cd sub; seq 300 | xargs mkdir")));

    (void)state;
    assert_int_equal(remit_run_wait(run, -1), 0);
    assert_int_equal(count_records(policy, run, "op", "create"), 300);
    assert_int_equal(count_records(policy, run, "op", "end"), 1);
    remit_run_free(run);
}

static void test_stopping(void **state)
{
    int output;
    struct remit_run *run = spawn_sleeper(&output);

    (void)state;
    assert_int_equal(remit_run_wait(run, 1), -ETIMEDOUT);
    assert_int_equal(remit_run_stop(run), 137);
    assert_output(output, "");
    assert_int_equal(count_records(policy, run, "op", "revoke"), 1);
    remit_run_free(run);

    run = spawn(policy, OPTIONS(STRINGS("sleep", "600")));
    assert_int_equal(remit_run_stop(run), 137);
    remit_run_free(run);

    run = spawn(policy, OPTIONS(SHELL("kill -STOP $$")));
    assert_int_equal(waitid(P_ALL, 0, &(siginfo_t){ 0 }, WSTOPPED), 0);
    assert_int_equal(remit_run_stop(run), 137);
    remit_run_free(run);

    remit_run_free(spawn_sleeper(&output));
    assert_output(output, "");
}

static void test_another_user(void **state)
{
    struct remit_run *run = spawn(policy, OPTIONS(STRINGS("sh", "-c", "test $(id -u) = $0", user)));

    (void)state;
    assert_int_equal(remit_run_wait(run, -1), 0);
    assert_int_equal(count_records(policy, run, "user", user), 1);
    remit_run_free(run);
}

static void test_a_run_dies_with_its_host(void **state)
{
    int ends[2], status = 1;
    char byte;

    (void)state;
    assert_int_equal(pipe(ends), 0);
    pid_t host = fork();
    if (host == 0) {
        spawn(policy,
              OPTIONS(SHELL("echo; exec sleep 600"), .fds = (int[]){ -1, ends[1] }, .fd_count = 2));
        _exit(read(ends[0], &byte, 1) != 1);
    }
    close(ends[1]);
    assert_int_equal(waitpid(host, &status, 0), host);
    assert_int_equal(status, 0);
    assert_output(ends[0], "");
}

static void test_a_host_that_ignores_and_blocks_signals(void **state)
{
    sigset_t all, before;
    int output;

    (void)state;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    signal(SIGCHLD, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
    struct remit_run *run = spawn_sleeper(&output);
    assert_int_equal(remit_run_signal(run, SIGTERM), 0);
    assert_int_equal(finish(run), 128 + SIGTERM);
    assert_output(output, "");
    signal(SIGCHLD, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void test_a_host_without_standard_streams(void **state)
{
    int ends[2], status = 1;

    (void)state;
    assert_int_equal(pipe(ends), 0);
    pid_t host = fork();
    if (host == 0) {
        close_range(STDIN_FILENO, STDERR_FILENO, 0);
        struct remit_run *run =
            spawn(policy, OPTIONS(SHELL("echo ran"), .fds = (int[]){ -1, ends[1] }, .fd_count = 2));
        _exit(dup(ends[1]) != STDIN_FILENO || finish(run) != 0);
    }
    close(ends[1]);
    assert_output(ends[0], "ran\n");
    assert_int_equal(waitpid(host, &status, 0), host);
    assert_int_equal(status, 0);
}

static bool decides_rightly(const struct remit_policy *under)
{
    const struct remit_action actions[] = {
        { sizeof(*actions), REMIT_READ, .target = ".env" },
        { sizeof(*actions), REMIT_READ, .target = "sub" },
        { sizeof(*actions), REMIT_HTTP, .target = "https://api.example.com/v1/admin" },
        { sizeof(*actions), REMIT_HTTP, .target = "https://api.example.com/v1/x" },
        { sizeof(*actions), REMIT_EXEC, .target = "/usr/bin/env",
          .argv = STRINGS("env", "--forbidden") },
        { sizeof(*actions), REMIT_EXEC, .target = "/usr/bin/env" },
    };
    struct remit_decision decision = { .size = sizeof(decision) };

    for (size_t i = 0; i < 600; i++)
        if (remit_decide(under, &actions[i % 6], &decision, NULL) < 0 ||
            decision.verdict != (i % 2 ? REMIT_ALLOW : REMIT_DENY))
            return false;
    return true;
}

/* Returns what went wrong. cmocka's assertions are for the main thread. */
static void *work(void *shared_run)
{
    struct remit_policy *own = NULL;
    struct remit_bundle *loaded = NULL;
    struct remit_run *run = NULL;
    char *problem = NULL;

    if (remit_bundle_load(bundle_path, STRINGS(key), &loaded, NULL) < 0 ||
        bind(bundle, (struct remit_policy_options){ 0 }, &own, NULL) < 0)
        problem = "bind";
    else if (remit_run_spawn(policy, OPTIONS(SHELL("cat .env; exit 3")), &run, NULL) < 0)
        problem = "spawn";
    else if (!decides_rightly(policy) || !decides_rightly(own))
        problem = "decide";
    else if (remit_run_wait(run, -1) != 3 || count_records(own, run, "op", "read") != 1)
        problem = "run";
    else if (remit_run_stop(shared_run) != 137)
        problem = "stop";
    remit_run_free(run);
    remit_policy_free(own);
    remit_bundle_free(loaded);
    return problem;
}

static void test_many_threads(void **state)
{
    pthread_t threads[THREADS];
    int output;
    struct remit_run *run = spawn_sleeper(&output);

    (void)state;
    for (size_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, work, run), 0);
    for (size_t i = 0; i < THREADS; i++) {
        void *problem = NULL;

        pthread_join(threads[i], &problem);
        assert_string_equal(problem ? problem : "", "");
    }
    remit_run_free(run);
    assert_output(output, "");
}

/* Descriptors, directory, environment, umask, signals and children. */
static char *describe_process(void)
{
    char *text = NULL, line[4096];
    size_t size = 0;
    FILE *out = open_memstream(&text, &size), *status = fopen("/proc/self/status", "r");

    while (fgets(line, sizeof(line), status))
        if (strstr(line, "Umask") || strstr(line, "SigBlk"))
            fputs(line, out);
    fclose(status);
    for (int number = 1; number < 32; number++) {
        struct sigaction action = { 0 };

        sigaction(number, NULL, &action);
        fprintf(out, "%p ", (void *)action.sa_handler);
    }
    for (int fd = 0; fd < 1024; fd++)
        if (fcntl(fd, F_GETFD) >= 0)
            fprintf(out, "%d:%d ", fd, fcntl(fd, F_GETFL));
    for (char **variable = environ; *variable; variable++)
        fputs(*variable, out);
    fprintf(out, "%s %d", getcwd(line, sizeof(line)), waitpid(-1, NULL, WNOHANG));
    fclose(out);
    return text;
}

static int set_up(void **state)
{
    *state = describe_process();
    return 0;
}

static int tear_down(void **state)
{
    char *now = describe_process();

    assert_string_equal(now, *state);
    free(now);
    free(*state);
    return 0;
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(test_many_threads),
        TEST(test_bundles_are_verified),
        TEST(test_the_verified_bytes_run),
        TEST(test_mistakes_are_described),
        TEST(test_structs_can_grow),
        TEST(test_the_caller_chooses_what_the_command_gets),
        TEST(test_records_span_pages),
        TEST(test_stopping),
        TEST(test_a_run_dies_with_its_host),
        TEST(test_a_host_without_standard_streams),
        TEST(test_a_host_that_ignores_and_blocks_signals),
    };

    const struct CMUnitTest root_tests[] = {
        TEST(test_another_user),
        TEST(test_stopping),
        TEST(test_a_run_dies_with_its_host),
    };

    if (argc < 3)
        return 2;
    bundle_path = argv[1];
    key = argv[2];
    user = argv[3];
    if (remit_bundle_load(bundle_path, STRINGS(key), &bundle, NULL) < 0 ||
        bind(bundle, (struct remit_policy_options){ 0 }, &policy, NULL) < 0)
        return 2;

    int failed = user ? cmocka_run_group_tests(root_tests, NULL, NULL)
                      : cmocka_run_group_tests(tests, NULL, NULL);
    remit_policy_free(policy);
    remit_bundle_free(bundle);
    return failed;
}
