/* Resources that are released when their variable leaves scope. */
#pragma once

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define cleanup(function) __attribute__((cleanup(function)))
#define must_check __attribute__((warn_unused_result))
#define printf_like(format_index, first) __attribute__((format(printf, format_index, first)))

/* Defines NAMEp, for use as cleanup(NAMEp) on a pointer that NAME releases. */
#define DEFINE_CLEANUP(type, name)                                                     \
    static inline void name##p(type *pointer) /* NOLINT(bugprone-macro-parentheses) */ \
    {                                                                                  \
        if (*pointer)                                                                  \
            name(*pointer);                                                            \
    }

/* Keeps errno, so that a caller may still read it after the scope has closed. */
static inline void close_fd(int *fd)
{
    int saved = errno;

    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

static inline void free_pointer(void *pointer)
{
    free(*(void **)pointer);
}

#define cleanup_fd cleanup(close_fd)
#define cleanup_free cleanup(free_pointer)

static inline int take_fd(int *fd)
{
    int taken = *fd;

    *fd = -1;
    return taken;
}

#define take_ptr(pointer)                           \
    __extension__({                                 \
        __typeof__(*(pointer)) taken_ = *(pointer); \
        *(pointer) = NULL;                          \
        taken_;                                     \
    })

/* The last failure as a return value; never zero, even if errno is. */
static inline int negative_errno(void)
{
    int error = errno;

    return error > 0 ? -error : -EIO;
}

/* Turns the C library's "-1 and errno" into a negative errno. */
static inline int or_errno(long result)
{
    return result < 0 ? negative_errno() : (int)result;
}
