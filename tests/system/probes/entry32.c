/*
 * entry32 i386|x32 PATH
 *
 * Changes PATH's mode to 0600 through another system call table, and prints the raw result.
 * chmod is the call to try, because Landlock does not cover it.
 */
#include <err.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#ifdef __x86_64__
enum {
    I386_CHMOD = 15,
    X32_CHMOD = 0x40000000 | 90,
    PAGE = 4096
};

int main(int argc, char **argv)
{
    char *path =
        mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
    int result;

    if (argc != 3 || path == MAP_FAILED)
        errx(2, "usage: entry32 i386|x32 PATH");
    snprintf(path, PAGE, "%s", argv[2]);
    if (strcmp(argv[1], "i386") == 0)
        __asm__ volatile("int $0x80"
                         : "=a"(result)
                         : "a"(I386_CHMOD), "b"(path), "c"(0600)
                         : "memory", "r8", "r9", "r10", "r11");
    else
        __asm__ volatile("syscall"
                         : "=a"(result)
                         : "a"(X32_CHMOD), "D"(path), "S"(0600)
                         : "memory", "rcx", "r11");
    printf("%d\n", result);
    return 0;
}
#else
int main(void)
{
    errx(2, "this probe is for x86-64");
}
#endif
