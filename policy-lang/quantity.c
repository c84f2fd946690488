#include "policy-lang/quantity.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/text.h"
#include "policy-lang/bounds.h"

#define DIGITS "0123456789"

static const struct unit_of_measure {
    enum quantity quantity;
    const char *name;
    uint64_t factor;
} units[] = {
    { QUANTITY_COUNT, "", 1 },
    { QUANTITY_TIME, "ms", 1 },
    { QUANTITY_TIME, "s", 1000 },
    { QUANTITY_TIME, "m", 60000 },
    { QUANTITY_TIME, "h", 3600000 },
    { QUANTITY_TIME, "d", 86400000 },
    { QUANTITY_SIZE, "B", 1 },
    { QUANTITY_SIZE, "KiB", 1ULL << 10 },
    { QUANTITY_SIZE, "MiB", 1ULL << 20 },
    { QUANTITY_SIZE, "GiB", 1ULL << 30 },
    { QUANTITY_SIZE, "TiB", 1ULL << 40 },
    { QUANTITY_SIZE, "kB", 1000 },
    { QUANTITY_SIZE, "KB", 1000 },
    { QUANTITY_SIZE, "MB", 1000000 },
    { QUANTITY_SIZE, "GB", 1000000000 },
    { QUANTITY_SIZE, "TB", 1000000000000 },
};

static const char *const hints[] = {
    [QUANTITY_COUNT] = "expected a whole number, such as 200",
    [QUANTITY_TIME] = "expected a time such as 90s or 1h30m, with no space before the unit: ms, s, "
                      "m, h or d",
    [QUANTITY_SIZE] = "expected a size such as 4GiB, with no space before the unit: B, KiB, MiB, "
                      "GiB, TiB, kB, MB, GB or TB",
};

/* Reads digits and any fraction, whatever the locale. Returns their length; 0 if there are none. */
static size_t read_decimal(const char *text, long double *ret)
{
    size_t whole = strspn(text, DIGITS);
    size_t fraction = whole > 0 && text[whole] == '.' ? strspn(text + whole + 1, DIGITS) : 0;
    long double value = 0, scale = 1;

    for (size_t i = 0; i < whole; i++)
        value = value * 10 + (text[i] - '0');
    for (size_t i = 1; i <= fraction; i++) {
        value = value * 10 + (text[whole + i] - '0');
        scale *= 10;
    }
    *ret = value / scale;
    return whole + (fraction > 0 ? 1 + fraction : 0);
}

static uint64_t factor_of(enum quantity quantity, const char *name, size_t size)
{
    for (size_t i = 0; i < ARRAY_SIZE(units); i++)
        if (units[i].quantity == quantity && strlen(units[i].name) == size &&
            strncmp(units[i].name, name, size) == 0)
            return units[i].factor;
    return 0;
}

const char *quantity_parse(const char *text, enum quantity quantity, uint64_t *ret)
{
    long double total = 0;

    if (quantity == QUANTITY_COUNT && strchr(text, '.'))
        return hints[quantity];
    do {
        long double number;
        size_t digits = read_decimal(text, &number), letters = strcspn(text + digits, DIGITS);
        uint64_t factor = factor_of(quantity, text + digits, letters);

        text += digits + letters;
        if (digits == 0 || factor == 0 || (*text && quantity != QUANTITY_TIME))
            return hints[quantity];
        total += number * factor;
    } while (*text);

    if (!(total <= AMOUNT_MAX))
        return "this amount is too large; for no limit, leave the statement out";
    if (total < 1)
        return "a limit must be more than zero";
    *ret = (uint64_t)(total + 0.5L);
    return NULL;
}

bool number_parse(const char *text, long double *ret)
{
    bool is_negative = *text == '-';
    long double number;
    size_t size = read_decimal(text + is_negative, &number);

    if (size == 0 || size > NUMBER_BYTES_MAX || text[is_negative + size])
        return false;
    /* JSON readers hold a fraction as a double, and 0.1 has to equal theirs. */
    if (strchr(text, '.'))
        number = (double)number;
    *ret = is_negative ? -number : number;
    return true;
}
