audit = declare_dependency(dependencies: base)
