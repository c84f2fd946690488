subdir('git')
enforce = declare_dependency(dependencies: [compiler, audit, enforce_git])
