executable('bare-broker', 'bare_broker.c', dependencies: [base, libseccomp])
