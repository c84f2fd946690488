seccomp_sources = files('syscalls.c')
