fake_run = executable('fake_run', 'fake_run.c', dependencies: [audit, threads])
