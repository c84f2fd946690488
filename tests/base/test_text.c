/* Buffers, arrays, text and diagnostics. */
#include "base/array.h"
#include "base/diag.h"
#include "base/text.h"
#include "tests/base/unit.h"

static void buf_grows_and_stays_a_string(void **state)
{
    cleanup_buf struct buf buf = { 0 };

    (void)state;
    assert_string_equal(buf_str(&buf), "");
    for (int i = 0; i < 1000; i++)
        buf_printf(&buf, "%03d", i);
    assert_int_equal(strlen(buf_str(&buf)), 3000);
    buf_truncate(&buf, 6);
    buf_truncate(&buf, 99);
    buf_add_char(&buf, '!');
    cleanup_free char *taken = buf_take(&buf);
    assert_string_equal(taken, "000001!");
    cleanup_free char *empty = buf_take(&buf);
    assert_string_equal(empty, "");
}

static void buf_failure_sticks(void **state)
{
    cleanup_buf struct buf buf = { 0 };

    (void)state;
    buf_add_str(&buf, "kept");
    assert_int_equal(buf_status(&buf), 0);
    buf_add(&buf, "", SIZE_MAX);
    buf_add_str(&buf, "lost");
    assert_int_equal(buf_status(&buf), -ENOMEM);
    assert_string_equal(buf_str(&buf), "kept");
    assert_null(buf_take(&buf));
}

static void array_keeps_old_items_and_zeroes_new_ones(void **state)
{
    cleanup_free int *items = NULL;
    size_t capacity = 0;

    (void)state;
    assert_int_equal(array_reserve(&items, &capacity, 1), 0);
    items[0] = 7;
    assert_int_equal(array_reserve(&items, &capacity, 1000), 0);
    assert_true(capacity >= 1000 && items[0] == 7 && items[999] == 0);
}

static void utf8_accepts_only_well_formed_characters(void **state)
{
    static const struct {
        const char *text;
        uint32_t c; /* 0: malformed. */
    } cases[] = {
        { "\x7f", 0x7f },
        { "\xc2\x80", 0x80 },
        { "\xe2\x82\xac", 0x20ac },
        { "\xf4\x8f\xbf\xbf", 0x10ffff },
        { "", 0 },
        { "\x80", 0 },
        { "\xc0\xaf", 0 },
        { "\xe0\x9f\xbf", 0 },
        { "\xed\xa0\x80", 0 },
        { "\xf4\x90\x80\x80", 0 },
        { "\xe2\x82", 0 },
        { "\xe2(\xac", 0 },
        { "\xff", 0 },
    };

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        size_t size = strlen(cases[i].text);
        uint32_t c = 0;

        assert_int_equal(utf8_decode(cases[i].text, size, &c), cases[i].c ? size : 0);
        assert_int_equal(c, cases[i].c);
    }
}

static void escaping_leaves_one_inert_line(void **state)
{
    static const char text[] = "é\n\t\\\x1b\x7f\xff\xc2\x9b\xe2\x80\x8b\0z";
    cleanup_buf struct buf exact = { 0 };
    cleanup_buf struct buf prose = { 0 };

    (void)state;
    text_escape(&exact, text, sizeof(text) - 1);
    assert_string_equal(buf_str(&exact), "é\\n\\t\\\\\\x1b\\x7f\\xff\\u{9b}\\u{200b}\\x00z");
    text_make_inert(&prose, text, sizeof(text) - 1);
    assert_string_equal(buf_str(&prose), "é\\n\\t\\\\x1b\\x7f\\xff\\u{9b}\\u{200b}\\x00z");
}

static void numbers_are_parsed_whole(void **state)
{
    const char *const malformed[] = { "", "-1", "+1", " 1", "1 ", "0x1" };
    uint64_t value = 0;

    (void)state;
    assert_int_equal(text_to_u64("18446744073709551615", &value), 0);
    assert_int_equal(text_to_u64("18446744073709551616", &value), -ERANGE);
    for (size_t i = 0; i < ARRAY_SIZE(malformed); i++)
        assert_int_equal(text_to_u64(malformed[i], &value), -EINVAL);
    assert_true(value == UINT64_MAX);
}

static void diagnostics_count_errors_and_stay_inert(void **state)
{
    cleanup_diag struct diag diag = { 0 };

    (void)state;
    diag_note(&diag, "saw %s", "a\nb");
    assert_int_equal(diag.errors, 0);
    assert_int_equal(diag_errno(&diag, -EACCES, "cannot"), -EACCES);
    assert_int_equal(diag.errors, 1);
    assert_string_equal(buf_str(&diag.text),
                        "remit: saw a\\nb\nremit: cannot: Permission denied\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(buf_grows_and_stays_a_string),
        cmocka_unit_test(buf_failure_sticks),
        cmocka_unit_test(array_keeps_old_items_and_zeroes_new_ones),
        cmocka_unit_test(utf8_accepts_only_well_formed_characters),
        cmocka_unit_test(escaping_leaves_one_inert_line),
        cmocka_unit_test(numbers_are_parsed_whole),
        cmocka_unit_test(diagnostics_count_errors_and_stay_inert),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
