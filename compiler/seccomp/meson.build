seccomp_sources = files('filter.c', 'syscalls.c')
