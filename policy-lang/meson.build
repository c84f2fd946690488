policy_lang = declare_dependency(dependencies: base)
