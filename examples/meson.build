# Only so that warnings and clang-tidy see it: the tests build it against the installed library.
executable('confine', 'library/confine.c', dependencies: remit_library)
