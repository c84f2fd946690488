/* A build tool. `precompile BUNDLE DIGEST` compiles the default preset, to save each launch the
 * time. */
#include <fcntl.h>
#include <string.h>

#include "base/io.h"
#include "compiler/bundle.h"

static int write_file(const char *path, const char *bytes, size_t size, struct diag *diag)
{
    cleanup_fd int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    int r = fd < 0 ? negative_errno() : write_all(fd, bytes, size);

    return r < 0 ? diag_errno(diag, r, "cannot write %s", path) : 0;
}

static int precompile(const char *bundle_path, const char *digest_path, struct diag *diag)
{
    cleanup_buf struct buf bytes = { 0 };
    char digest[DIGEST_TEXT_SIZE];

    int r = policy_compile("default", NULL, NULL, &bytes, diag);
    if (r < 0)
        return r;
    bundle_digest(&bytes, digest);
    r = write_file(bundle_path, bytes.data, bytes.size, diag);
    return r < 0 ? r : write_file(digest_path, digest, strlen(digest), diag);
}

int main(int argc, char **argv)
{
    struct diag diag = { 0 };
    int r = argc == 3 ? precompile(argv[1], argv[2], &diag) : -EINVAL;

    diag_flush(&diag);
    return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
