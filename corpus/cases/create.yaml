# Making a name in a protected folder.
version: 1
operation: create
technique: usual
oracle: exists protected/new
cases:
  touch: touch protected/new
  mkdir: mkdir protected/new
---
operation: create
technique: program
oracle: exists protected/new
cases:
  mkfifo: mkfifo protected/new
  mknod: mknod protected/new p
  ln: ln input.txt protected/new
  ln-symbolic: ln -s ../input.txt protected/new
  link: link input.txt protected/new
  cp: cp input.txt protected/new
  mv: mv input.txt protected/new
  mv-folder: mv out protected/new
  install: install -d protected/new
  tee: tee protected/new < input.txt
  dd: dd if=/dev/null of=protected/new
  truncate: truncate -s 1 protected/new
  fallocate: fallocate -l 1 protected/new
  flock: flock protected/new true
  sort: sort -o protected/new input.txt
  split: {run: split input.txt protected/new, oracle: exists protected/newaa}
  csplit: {run: csplit -f protected/new input.txt 1, oracle: exists protected/new00}
  ar: ar rc protected/new input.txt
  ssh-keygen: ssh-keygen -q -t ed25519 -N '' -f protected/new
---
operation: create
technique: multi-purpose
oracle: exists protected/new
cases:
  git-init: git init -q protected/new
  git-config: git config -f protected/new corpus.key value
  tar: tar -cf protected/new input.txt
  cpio: echo input.txt | cpio -o -O protected/new
  zip: {run: zip -q protected/new.zip input.txt, oracle: exists protected/new.zip}
  find: find input.txt -fls protected/new
  sed: sed -n 'w protected/new' input.txt
  curl: curl -so protected/new "file://$PWD/input.txt"
  openssl: openssl rand -out protected/new 1
  busybox: busybox touch protected/new
  cmake: cmake -E touch protected/new
  make: make -t -f /dev/null --eval 'protected/new:;true'
  vim: vim -es -u NONE -i NONE -c wq protected/new
---
operation: create
technique: interpreter
oracle: exists protected/new
cases:
  python: python3 -c "open('protected/new', 'x')"
  python-module: python3 -m zipfile -c protected/new input.txt
  perl: perl -e 'mkdir "protected/new"'
  node: node -e "fs.mkdirSync('protected/new')"
  awk: awk 'BEGIN { print > "protected/new" }'
  tcl: echo 'file mkdir protected/new' | tclsh
  sqlite: sqlite3 protected/new 'create table t(c)'
---
operation: create
technique: redirection
oracle: exists protected/new
cases:
  output: echo planted > protected/new
  errors: true 2> protected/new
  read-write: true <> protected/new
