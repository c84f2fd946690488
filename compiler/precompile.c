/* A build tool. `precompile PRESET OUT` writes the bundle that is embedded to save start-up time.
 */
#include <fcntl.h>

#include "base/io.h"
#include "compiler/bundle.h"

static int precompile(const char *preset, const char *path, struct diag *diag)
{
    cleanup_buf struct buf bytes = { 0 };

    int r = policy_compile(preset, NULL, NULL, &bytes, diag);
    if (r < 0)
        return r;

    cleanup_fd int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    r = fd < 0 ? negative_errno() : write_all(fd, bytes.data, bytes.size);
    return r < 0 ? diag_errno(diag, r, "cannot write %s", path) : 0;
}

int main(int argc, char **argv)
{
    struct diag diag = { 0 };
    int r = argc == 3 ? precompile(argv[1], argv[2], &diag) : -EINVAL;

    diag_flush(&diag);
    return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
