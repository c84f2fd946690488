#include "base/bounds.h"
#include "base/text.h"
#include "base/words.h"
#include "tests/base/unit.h"

static void test_words_and_descriptors_arrive(void **state)
{
    cleanup_words struct words words = { 0 };
    cleanup_fd int from = -1, to = -1;
    int ends[2];
    char byte = 0;

    (void)state;
    assert_int_equal(message_pair(&from, &to), 0);
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(words_send(from, &ends[1], 1, "verb", NULL, "", "42"), 0);
    assert_int_equal(words_receive(to, &words), 0);
    assert_true(word_is(&words, 0, "verb"));
    assert_null(words.word[1]);
    assert_null(words.word[2]);
    assert_int_equal(word_number(&words, 3), 42);
    assert_int_equal(words.fds[1], -1);
    assert_int_equal(write(words.fds[0], "x", 1), 1);
    assert_int_equal(read(ends[0], &byte, 1), 1);

    close_fd(&from);
    assert_int_equal(words_receive(to, &words), -EPIPE);
}

static void test_a_long_word_says_that_it_was_cut(void **state)
{
    static char text[WORDS_BYTES_MAX + 1];
    cleanup_words struct words words = { 0 };
    cleanup_fd int from = -1, to = -1;

    (void)state;
    memset(text, 'a', WORDS_BYTES_MAX);
    assert_int_equal(message_pair(&from, &to), 0);
    assert_int_equal(words_send(from, NULL, 0, text, text, text, "last"), 0);
    assert_int_equal(words_receive(to, &words), 0);
    for (size_t i = 0; i < 3; i++)
        assert_non_null(strstr(words.word[i], "bytes that are not shown"));
    assert_true(word_is(&words, 3, "last"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_words_and_descriptors_arrive),
        cmocka_unit_test(test_a_long_word_says_that_it_was_cut),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
