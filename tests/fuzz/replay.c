/* Stands in for libFuzzer: gives a target each file of a folder, whole and cut short. */
#include <dirent.h>
#include <string.h>

#include "base/io.h"
#include "tests/fuzz/fuzz.h"

#define SEED_BYTES_MAX 65536
#define CUTS_MAX 100

DEFINE_CLEANUP(DIR *, closedir)

static void replay(int folder, const char *name)
{
    cleanup_buf struct buf seed = { 0 };

    REQUIRE(read_file_at(folder, name, SEED_BYTES_MAX, &seed) == 0);
    size_t step = 1 + seed.size / CUTS_MAX;
    for (size_t size = seed.size; size > 0; size -= size < step ? size : step) {
        cleanup_free uint8_t *exact = malloc(size); /* So that a sanitizer sees any overrun. */

        REQUIRE(exact);
        LLVMFuzzerTestOneInput(memcpy(exact, seed.data, size), size);
    }
}

int main(int argc, char **argv)
{
    cleanup(closedirp) DIR *folder = argc == 2 ? opendir(argv[1]) : NULL;
    size_t count = 0;

    REQUIRE(folder);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (entry->d_name[0] != '.') {
            replay(dirfd(folder), entry->d_name);
            count++;
        }
    }
    return count == 0;
}
