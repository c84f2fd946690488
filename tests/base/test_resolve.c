/* The resolver, asked about another process, must answer as the kernel answers that process. */
#include "base/array.h"
#include "base/resolve.h"
#include "base/text.h"
#include "tests/base/unit.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <sodium.h>

/* Open in the other process alone. */
#define THEIR_FD 100

struct question {
    bool follow;
    char path[256];
};

struct answer {
    int error;
    struct statx file;
};

static void make_tree(void)
{
    static const char *const links[][2] = {
        { "d", "to-d" },
        { "d/f", "to-f" },
        { "../to-d", "d/up" },
        { "loop", "loop" },
        { "nothing", "dangling" },
        { "/proc/self/cwd", "cwd" },
        { "/dev/fd/100", "fd" },
        { "f/", "d/slash" },
        { "/proc/thread-self/fd/100/..", "d/out" },
    };

    assert_int_equal(mkdir("d", 0700), 0);
    assert_int_equal(mknod("d/f", S_IFREG | 0600, 0), 0);
    assert_int_equal(mknod("d/f (deleted)", S_IFREG | 0600, 0), 0);
    for (size_t i = 0; i < ARRAY_SIZE(links); i++)
        assert_int_equal(symlink(links[i][0], links[i][1]), 0);
}

_Noreturn static void answer_questions(int socket)
{
    struct question question;

    if (dup2(open("d", O_RDONLY), THEIR_FD) < 0)
        _exit(1);
    while (read(socket, &question, sizeof(question)) > 0) {
        struct answer answer = { 0 };

        answer.error =
            or_errno(statx(AT_FDCWD, question.path, question.follow ? 0 : AT_SYMLINK_NOFOLLOW,
                           STATX_INO, &answer.file));
        if (write(socket, &answer, sizeof(answer)) < 0)
            break;
    }
    _exit(0);
}

static struct question make_question(const unsigned char choices[8])
{
    static const char *const names[] = {
        "d",  "f",     "to-d", "to-f", "up",   "loop",        "dangling", "cwd",
        "fd", "slash", "out",  ".",    "d/..", "f (deleted)", "",
    };
    struct question question = { .follow = choices[0] % 2, .path = "." };
    char *end = question.path + 1;

    for (size_t i = 0; i <= choices[1] % 4U; i++)
        end = stpcpy(stpcpy(end, "/"), names[choices[2 + i] % ARRAY_SIZE(names)]);
    return question;
}

/* True if there was something to find. */
static bool compare(const struct proc *proc, pid_t other, int socket,
                    const struct question *question)
{
    struct lookup lookup = { .proc = proc,
                             .tid = other,
                             .dir_fd = AT_FDCWD,
                             .path = question->path,
                             .follow = question->follow };
    struct answer answer;
    struct statx named;
    DECLARE_OBJECT(object);

    assert_int_equal(write(socket, question, sizeof(*question)), sizeof(*question));
    assert_int_equal(read(socket, &answer, sizeof(answer)), sizeof(answer));
    int r = resolve_object(&lookup, &object);
    if (r != answer.error)
        fail_msg("%s: %d, but the kernel says %d", question->path, r, answer.error);
    if (r < 0)
        return false;

    cleanup_fd int by_name = open_without_links(AT_FDCWD, object.path, O_PATH | O_NOFOLLOW);
    assert_true(stat_same_file(&object.stat, &answer.file));
    assert_int_equal(stat_fd(by_name, &named), 0);
    assert_true(stat_same_file(&named, &answer.file));
    return true;
}

static void test_random_paths_resolve_as_in_the_other_process(void **state)
{
    static const unsigned char seed[randombytes_SEEDBYTES] = { 2 };
    static unsigned char choices[20000][8];
    cleanup(proc_close) struct proc proc = { -1, -1 };
    size_t found = 0;
    int ends[2];

    (void)state;
    make_tree();
    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);
    pid_t other = fork();
    if (other == 0) {
        close(ends[0]);
        answer_questions(ends[1]);
    }
    assert_int_equal(chdir("/"), 0);
    assert_int_equal(proc_open(&proc), 0);

    randombytes_buf_deterministic(choices, sizeof(choices), seed);
    for (size_t i = 0; i < ARRAY_SIZE(choices); i++) {
        struct question question = make_question(choices[i]);

        found += compare(&proc, other, ends[0], &question);
    }
    assert_in_range(found, ARRAY_SIZE(choices) / 10, ARRAY_SIZE(choices) * 9 / 10);
    close(ends[0]);
    assert_int_equal(waitpid(other, NULL, 0), other);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(test_random_paths_resolve_as_in_the_other_process),
    };

    return sodium_init() < 0 ? 1 : cmocka_run_group_tests(tests, NULL, NULL);
}
