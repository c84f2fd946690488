subdir('seccomp')
compiler_lib = static_library('compiler', seccomp_sources, dependencies: [policy_lang, libseccomp])
compiler = declare_dependency(link_with: compiler_lib, dependencies: [policy_lang, libseccomp])
