/* Paths, whole reads and writes, and where state lives. */
#include <fcntl.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/path.h"
#include "base/state.h"
#include "base/text.h"
#include "tests/base/unit.h"

static void beneath_respects_components(void **state)
{
    (void)state;
    assert_string_equal(path_beneath("/a/b", "/a"), "/b");
    assert_string_equal(path_beneath("/a", "/a"), "");
    assert_string_equal(path_beneath("/a", "/"), "/a");
    assert_string_equal(path_beneath("/", "/"), "");
    assert_null(path_beneath("/ab", "/a"));
    assert_null(path_beneath("a", "/"));
}

static void paths_join_and_split(void **state)
{
    char path[PATH_MAX], name[PATH_MAX] = "";

    (void)state;
    assert_int_equal(path_join("/", "a", path), 0);
    assert_int_equal(path_join(path, "b", path), 0);
    assert_string_equal(path, "/a/b");
    assert_string_equal(path_last(path), "b");
    assert_true(path_to_parent(path) && path_to_parent(path));
    assert_false(path_to_parent(path));
    assert_string_equal(path, "/");
    assert_int_equal(path_join("/", memset(name, 'x', PATH_MAX - 2), path), 0);
    assert_int_equal(path_join("/", memset(name, 'x', PATH_MAX - 1), path), -ENAMETOOLONG);
}

static void assert_canonical(const char *top, const char *path, const char *expected)
{
    char resolved[PATH_MAX];

    assert_int_equal(path_canonical(path, resolved), 0);
    assert_non_null(path_beneath(resolved, top));
    assert_string_equal(path_beneath(resolved, top), expected);
}

static int count_link(const char *link, void *context)
{
    *(int *)context += str_equal(path_last(link), "near") ? 1 : 10;
    return 0;
}

static void canonical_paths_follow_links(void **state)
{
    char resolved[PATH_MAX];
    int links = 0;

    assert_int_equal(make_directories("a/b", 0700), 0);
    assert_int_equal(symlink("a/b", "near") | symlink("near/gone", "far") | symlink("o", "o"), 0);
    assert_canonical(*state, "./a//b/", "/a/b");
    assert_canonical(*state, "near/..", "/a");
    assert_canonical(*state, "far/new", "/a/b/gone/new");
    assert_int_equal(path_canonical_visit("far", count_link, &links, resolved), 0);
    assert_int_equal(links, 11);
    assert_int_equal(path_canonical("o", resolved), -ELOOP);
    assert_int_equal(path_canonical("", resolved), -ENOENT);
}

static void reads_stop_at_their_limit(void **state)
{
    static const char bytes[50000] = "start";
    cleanup_fd int fd = open("file", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    cleanup_buf struct buf read = { 0 };

    (void)state;
    assert_int_equal(write_all(fd, bytes, sizeof(bytes)), 0);
    assert_int_equal(write_all(-1, bytes, 1), -EBADF);
    assert_int_equal(read_file_at(AT_FDCWD, "file", sizeof(bytes), &read), 0);
    assert_int_equal(read.size, sizeof(bytes));
    assert_memory_equal(read.data, bytes, sizeof(bytes));
    assert_int_equal(read_file_at(AT_FDCWD, "file", sizeof(bytes) - 1, &read), -EFBIG);
    assert_int_equal(read_file_at(AT_FDCWD, "absent", 1, &read), -ENOENT);
    assert_int_equal(make_directories("file/below", 0700), -ENOTDIR);
}

static void parents_get_the_same_mode(void **state)
{
    struct stat status;

    (void)state;
    assert_int_equal(make_directories("a/b/c", 0700), 0);
    assert_int_equal(make_directories("a/b/c", 0700), 0);
    assert_int_equal(stat("a", &status), 0);
    assert_int_equal(status.st_mode & 0777, 0700);
}

/* Sets NAME, then checks where state lives. */
static void assert_state(const char *name, const char *value, const char *expected)
{
    cleanup_diag struct diag diag = { 0 };
    char path[PATH_MAX];

    assert_int_equal(setenv(name, value, 1), 0);
    assert_int_equal(state_directory(path, &diag), expected ? 0 : -EINVAL);
    if (expected)
        assert_string_equal(path, expected);
}

static void state_follows_the_environment(void **state)
{
    char relative[PATH_MAX];

    assert_int_equal(unsetenv("REMIT_HOME") | unsetenv("XDG_STATE_HOME"), 0);
    assert_state("HOME", "relative", NULL);
    assert_state("HOME", "/h", "/h/.local/state/remit");
    assert_state("XDG_STATE_HOME", "relative", "/h/.local/state/remit");
    assert_state("XDG_STATE_HOME", "/x", "/x/remit");
    assert_state("REMIT_HOME", "", "/x/remit");
    assert_state("REMIT_HOME", "/r", "/r");
    assert_int_equal(path_join(*state, "r", relative), 0);
    assert_state("REMIT_HOME", "r", relative);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(beneath_respects_components), cmocka_unit_test(paths_join_and_split),
        scratch_test(canonical_paths_follow_links),    scratch_test(reads_stop_at_their_limit),
        scratch_test(parents_get_the_same_mode),       scratch_test(state_follows_the_environment),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
