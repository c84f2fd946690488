enforce_git = declare_dependency(dependencies: compiler)
