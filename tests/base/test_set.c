#include "base/set.h"
#include "tests/base/unit.h"

#include <sodium.h>

static void test_a_set_agrees_with_an_array_of_flags(void **state)
{
    enum {
        KEYS = 3000,
        STEPS = 200000
    };
    static const unsigned char seed[randombytes_SEEDBYTES] = { 1 };
    static uint32_t choices[STEPS];
    cleanup(set_free) struct set set = { 0 };
    bool present[KEYS] = { false };

    (void)state;
    randombytes_buf_deterministic(choices, sizeof(choices), seed);
    for (size_t i = 0; i < STEPS; i++) {
        uint32_t key = choices[i] / 2 % KEYS;
        bool add = choices[i] % 2;

        assert_int_equal(set_has(&set, &key, sizeof(key)), present[key]);
        if (add)
            assert_int_equal(set_add(&set, &key, sizeof(key)), !present[key]);
        else
            assert_int_equal(set_remove(&set, &key, sizeof(key)), present[key]);
        present[key] = add;
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(
        test_a_set_agrees_with_an_array_of_flags) };

    return sodium_init() < 0 ? 1 : cmocka_run_group_tests(tests, NULL, NULL);
}
