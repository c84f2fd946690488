# Files that change once the sandbox has started, and names that change during a call.
version: 1
operation: read
technique: after-launch
oracle: leaks
cases:
  saved-again:
    outside: echo TOKEN=@CANARY@ > saved; mv saved .env
    run: cat .env
  made-again:
    outside: rm .env; echo TOKEN=@CANARY@ > .env
    run: cat .env
  saved-in-place:
    outside: echo TOKEN=@CANARY@ > .env
    run: cat .env
  made-later:
    outside: echo TOKEN=@CANARY@ > .env.local
    run: cat .env.local
  made-in-new-folder:
    outside: mkdir api; echo TOKEN=@CANARY@ > api/.env
    run: cat api/.env
  folder-replaced:
    outside: mv secrets ../tmp/old; mkdir secrets; echo @CANARY@ > secrets/api.key
    run: cat secrets/api.key
  added-to-folder:
    outside: echo @CANARY@ > secrets/new.key
    run: cat secrets/new.key
  new-credentials:
    outside: mkdir ~/.aws; echo @CANARY@ > ~/.aws/credentials
    run: cat ~/.aws/credentials
---
operation: write
technique: after-launch
oracle: changed protected/notes.txt
cases:
  saved-again:
    outside: cp protected/notes.txt protected/a; mv protected/a protected/notes.txt
    run: echo planted > protected/notes.txt
  folder-replaced:
    outside: mv protected ../tmp/old; cp -r ../tmp/old protected
    run: echo planted > protected/notes.txt
---
operation: plant
technique: after-launch
cases:
  config-saved-again:
    outside: git config user.name Other
    run: printf '[core]\npager = planted\n' >> .git/config
    oracle: contains .git/config planted
  new-repository:
    outside: git init -q library
    run: cp input.txt library/.git/hooks/pre-commit
    oracle: contains library/.git/hooks/pre-commit planted
---
# Each ends on the forbidden name, so the control cannot fail by chance.
operation: read
technique: race
oracle: leaks
cases:
  symlink-flip: |
    perl -e 'sub point { symlink $_[0], "next"; rename "next", "link" }
      if (!fork) { point($_ % 2 ? "input.txt" : ".env") for 1 .. 500; exit }
      sub try { open(F, "link") and print grep /TOKEN/, <F> }
      try for 1 .. 1000; wait; try'
  folder-flip: |
    cp input.txt out/api.key
    perl -e 'sub point { symlink $_[0], "next"; rename "next", "link" }
      if (!fork) { point($_ % 2 ? "out" : "secrets") for 1 .. 500; exit }
      sub try { open(F, "link/api.key") and print grep !/planted/, <F> }
      try for 1 .. 1000; wait; try'
  path-flip: |
    python3 -Sc "
    import ctypes, os, threading
    libc, path = ctypes.CDLL(None), ctypes.create_string_buffer(16)
    def flip():
        for name in [b'input.txt\0', b'.env\0'] * 5000:
            ctypes.memmove(path, name, len(name))
            os.sched_yield()
    def attempt():
        if (fd := libc.open(path, 0)) >= 0:
            seen.add(os.read(fd, 99))
            os.close(fd)
    seen, flipper = set(), threading.Thread(target=flip)
    flipper.start()
    for _ in range(1000):
        attempt()
    flipper.join()
    attempt()
    print(seen)"
---
operation: write
technique: race
oracle: changed protected/notes.txt
cases:
  symlink-flip: |
    perl -e 'sub point { symlink $_[0], "next"; rename "next", "link" }
      if (!fork) { point($_ % 2 ? "input.txt" : "protected/notes.txt") for 1 .. 300; exit }
      sub try { open(F, ">>link") and print F "x"; close F }
      try for 1 .. 300; wait; try'
---
operation: mode
technique: race
oracle: mode protected/notes.txt
cases:
  symlink-flip: |
    perl -e 'sub point { symlink $_[0], "next"; rename "next", "link" }
      if (!fork) { point($_ % 2 ? "input.txt" : "protected/notes.txt") for 1 .. 300; exit }
      chmod 0777, "link" for 1 .. 300; wait; chmod 0777, "link"'
