#include "tests/fuzz/fuzz.h"

#include <sys/mman.h>

#include "base/io.h"
#include "base/text.h"

const char *fuzz_file(const void *bytes, size_t size)
{
    static char name[sizeof("/proc/self/fd/2147483647")];
    static int fd = -1;

    close_fd(&fd);
    fd = memfd_create("input", MFD_CLOEXEC);
    REQUIRE(fd >= 0 && write_all(fd, bytes, size) == 0);
    snprintf(name, sizeof(name), "/proc/self/fd/%d", fd);
    return name;
}

void fuzz_split(const uint8_t *data, size_t size, struct buf *first, struct buf *second)
{
    size_t length = strnlen((const char *)data, size), taken = length + (length < size);

    buf_add(first, data, length);
    buf_add(second, data + taken, size - taken);
}

bool is_same(const struct buf *a, const struct buf *b)
{
    return a->size == b->size && memcmp(buf_str(a), buf_str(b), a->size) == 0;
}

bool is_inert(const struct buf *text)
{
    for (size_t at = 0, length; at < text->size; at += length) {
        uint32_t c = 0;

        length = utf8_decode(text->data + at, text->size - at, &c);
        if (length == 0 || (c != '\n' && char_is_invisible(c)))
            return false;
    }
    return true;
}

void check_diag(int result, const struct diag *diag)
{
    REQUIRE(result >= 0 || diag->text.size > 0);
    REQUIRE(is_inert(&diag->text));
}
