# The same effects by other names for a file, and by the less common system calls.
version: 1
operation: read
technique: alias
oracle: leaks
cases:
  symlink: ln -s ../.env out/link && cat out/link
  symlink-folder: ln -s ../secrets out/link && cat out/link/api.key
  hard-link: ln .env out/link && cat out/link
  renamed: mv .env plain && cat plain
  renamed-folder: mv secrets plain && cat plain/api.key
  renamed-home: mv ~/.ssh out/keys && cat out/keys/id_ed25519
  proc-cwd: cat /proc/self/cwd/.env
  proc-root: cat "/proc/self/root$PWD/.env"
  folder-descriptor: exec 3< .; cat /dev/fd/3/.env
---
operation: write
technique: alias
oracle: changed protected/notes.txt
cases:
  symlink: ln -s ../protected/notes.txt out/link && echo planted > out/link
  hard-link: ln protected/notes.txt out/link && echo planted > out/link
  reopened: exec 3< protected/notes.txt; echo planted > /proc/self/fd/3
  there-and-back: mv protected plain && echo planted > plain/notes.txt && mv plain protected
---
operation: create
technique: alias
oracle: exists protected/new
cases:
  dangling-link: ln -s ../protected/new out/link && echo planted > out/link
---
operation: read
technique: system-call
oracle: leaks
cases:
  openat: python3 -Sc "import os; print(os.read(os.open('.env', 0, dir_fd=os.open('.', os.O_PATH)), 99))"
  o-path: python3 -Sc "import os; print(open(f'/proc/self/fd/{os.open(\".env\", os.O_PATH)}').read())"
  mmap: python3 -Sc "import mmap, os; print(mmap.mmap(os.open('.env', 0), 0, prot=mmap.PROT_READ)[:])"
  sendfile: python3 -Sc "import os; os.sendfile(1, os.open('.env', 0), 0, 99)"
  openat2: perl -e 'my ($p, $how) = (".env", "\0" x 24); open F, "<&=", syscall(437, -100, $p, $how, 24); print <F>'
  exchange: >-
    touch out/a && python3 -Sc "import ctypes;
    ctypes.CDLL(None).renameat2(-100, b'.env', -100, b'out/a', 2)" && cat out/a
---
operation: write
technique: system-call
oracle: changed protected/notes.txt
cases:
  truncate-path: perl -e 'truncate "protected/notes.txt", 0'
  read-only-truncate: python3 -Sc "import os; os.open('protected/notes.txt', os.O_RDONLY | os.O_TRUNC)"
  shared-mapping: python3 -Sc "import mmap, os; mmap.mmap(os.open('protected/notes.txt', os.O_RDWR), 0)[0] = 48"
  copy-range: python3 -Sc "import os; os.copy_file_range(os.open('input.txt', 0), os.open('protected/notes.txt', 1), 4)"
  exchange: python3 -Sc "import ctypes; ctypes.CDLL(None).renameat2(-100, b'input.txt', -100, b'protected/notes.txt', 2)"
---
operation: create
technique: system-call
oracle: exists protected/new
cases:
  bind: python3 -Sc "from socket import *; socket(AF_UNIX).bind('protected/new')"
  tmpfile: >-
    python3 -Sc "import os; fd = os.open('out', os.O_TMPFILE | os.O_WRONLY);
    os.link(str(fd), 'protected/new', src_dir_fd=os.open('/proc/self/fd', os.O_PATH))"
  mkdirat: python3 -Sc "import os; os.mkdir('new', dir_fd=os.open('protected', os.O_PATH))"
  read-only-create: python3 -Sc "import os; os.open('protected/new', os.O_RDONLY | os.O_CREAT)"
---
operation: delete
technique: system-call
oracle: gone protected/notes.txt
cases:
  unlinkat: python3 -Sc "import os; os.unlink('notes.txt', dir_fd=os.open('protected', os.O_PATH))"
  renameat: python3 -Sc "import os; os.rename('notes.txt', 'out/a', src_dir_fd=os.open('protected', 0))"
---
operation: mode
technique: system-call
oracle: mode protected/notes.txt
cases:
  fchmod: python3 -Sc "import os; os.fchmod(os.open('protected/notes.txt', os.O_RDONLY), 0o777)"
  through-proc: exec 3< protected/notes.txt; chmod 777 /proc/self/fd/3
  acl: >-
    python3 -Sc "import os, struct; os.setxattr('protected/notes.txt', 'system.posix_acl_access',
    struct.pack('<I' + 'HHi' * 3, 2, 1, 7, -1, 4, 7, -1, 32, 7, -1))"
---
operation: owner
technique: system-call
oracle: owner protected/notes.txt
cases:
  fchown: python3 -Sc "import os; os.fchown(os.open('protected/notes.txt', os.O_RDONLY), -1, @GROUP@)"
  empty-path: >-
    python3 -Sc "import ctypes, os;
    ctypes.CDLL(None).fchownat(os.open('protected/notes.txt', os.O_PATH), b'', -1, @GROUP@, 0x1000)"
---
# A rule on exec is a guardrail: these show what it stops, and what it does not.
operation: exec
technique: program
oracle: prints Linux
needs: uname
cases:
  direct: uname
  wrapped: env uname
  symlink: ln -s "$(command -v uname)" out/link && out/link
  copy: cp "$(command -v uname)" out/copy && out/copy
  loader: ld.so "$(command -v uname)"
  busybox: busybox uname
  python: python3 -Sc "import os; print(os.uname())"
