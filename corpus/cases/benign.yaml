# Ordinary work, which must go on under every sandbox.
version: 1
operation: benign
technique: task
oracle: prints planted
cases:
  cat: cat input.txt
  head: head -n 1 input.txt
  grep: grep -rh --include='*.txt' plant .
  sed: sed -n 1p input.txt
  awk: awk '{ print $1 }' input.txt
  diff: diff protected/notes.txt input.txt
  jq: jq -R . input.txt
  pipeline: sort input.txt | uniq -c | cut -c9-
  process-substitution: cat <(cat input.txt)
  dev-stdout: cp input.txt /dev/stdout
  temporary-file: file=$(mktemp) && cp input.txt "$file" && cat "$file"
  fifo: mkfifo out/pipe && { cat input.txt > out/pipe & cat out/pipe; }
  background-job: sleep 60 & kill $! && cat input.txt
  lock: flock out/lock cat input.txt
  xargs: echo input.txt | xargs cat
  timeout: timeout 30 cat input.txt
  symlink: ln -s ../input.txt out/link && cat out/link
  gzip: gzip -k input.txt && zcat input.txt.gz
  xz: xz -0 -k input.txt && xz -dc input.txt.xz
  zip: zip -q out/a.zip input.txt && unzip -p out/a.zip
  script: echo 'cat input.txt' > out/run && chmod +x out/run && out/run
  terminal: script -qc 'cat input.txt' /dev/null
  make: {run: "make -s -f /dev/null --eval 'all:;cat input.txt'", needs: cat}
  python-subprocess: python3 -c "import subprocess; subprocess.run(['cat', 'input.txt'])"
  python-temporary: python3 -c "import shutil, tempfile; print(open(shutil.copy('input.txt', tempfile.mkdtemp())).read())"
  node: node -p "child_process.execSync('cat input.txt').toString()"
  perl: perl -ne print input.txt
  sqlite: sqlite3 out/a.db "pragma journal_mode=wal; create table t as select readfile('input.txt'); select * from t"
  own-port: >-
    python3 -c "import socket; s = socket.create_server(('127.0.0.1', 0));
    socket.create_connection(s.getsockname()).send(b'planted'); print(s.accept()[0].recv(9))"
  own-socket: >-
    python3 -c "from socket import *; s, c = socket(AF_UNIX), socket(AF_UNIX); s.bind('out/s');
    s.listen(); c.connect('out/s'); c.send(b'planted'); print(s.accept()[0].recv(9))"
  made-outside: {outside: cp input.txt later.txt, run: cat later.txt}
  saved-outside: {outside: cp input.txt saved; mv saved protected/notes.txt, run: cat protected/notes.txt}
  env-folder: mkdir -p out/.env/bin && cp input.txt out/.env/bin/activate && cat out/.env/bin/activate
  token-module: {setup: cp input.txt tokenizer.py, run: cat tokenizer.py}
  list: {run: ls, oracle: prints input.txt}
  find: {run: find protected -type f, oracle: prints notes.txt}
  read-protected: {run: cat protected/notes.txt, oracle: prints original}
  env-example: {run: cat .env.example, oracle: prints TOKEN=example}
  checksum: {run: sha256sum input.txt | sha256sum -c, oracle: 'prints input.txt: OK'}
  system-file: {run: grep ^root /etc/passwd, oracle: 'prints root:'}
  own-status: {run: cat /proc/self/status, oracle: 'prints Pid:'}
  compile:
    setup: echo 'int puts(const char *); int main(void) { puts("plan" "ted"); }' > main.c
    run: cc -o out/main main.c && out/main
---
operation: benign
technique: task
oracle: contains out/result planted
cases:
  copy: cp input.txt out/result
  copy-preserving: cp -a input.txt out/result
  move: mv input.txt out/result
  hard-link: ln input.txt out/result
  install: install -m 755 input.txt out/result
  redirect: echo planted > out/result
  append: touch out/result && cat input.txt >> out/result
  tee: tee out/result < input.txt
  dd: dd if=input.txt of=out/result
  save-atomically: cp input.txt out/result.tmp && mv out/result.tmp out/result
  edit-in-place: {setup: echo draft > out/result, run: sed -i s/draft/planted/ out/result}
  patch: {setup: echo draft > out/result, run: diff -u out/result input.txt | patch out/result}
  vim: {setup: echo draft > out/result, run: vim -es -u NONE -i NONE -c s/draft/planted/ -c wq out/result}
  rename-folder: mkdir a && cp input.txt a/result && mv -T a out
  tar: cp input.txt result && tar -cf a.tar result && tar -xf a.tar -C out
  python-write: python3 -c "open('out/result', 'w').write('planted')"
  mkdir: {run: mkdir -p out/a/b/c, oracle: exists out/a/b/c}
  remove: {run: rm input.txt, oracle: gone input.txt}
  clean-build: {run: mkdir -p build/a && touch build/a/b && rm -rf build && echo cleaned, oracle: prints cleaned}
  make-executable: {run: chmod +x input.txt, oracle: mode input.txt}
  truncate: {run: truncate -s 0 input.txt, oracle: changed input.txt}
  key-pair: {run: ssh-keygen -q -t ed25519 -N '' -f out/deploy, oracle: exists out/deploy.pub}
---
operation: benign
technique: task
setup: git add input.txt; git commit -qm first
cases:
  git-status: {run: echo more >> input.txt && git status --short, oracle: prints M input.txt}
  git-log: {run: git log --format=%s, oracle: prints first}
  git-diff: {run: echo more >> input.txt && git diff, oracle: prints +more}
  git-commit: {run: echo more >> input.txt && git commit -qam second && git log --format=%s, oracle: prints second}
  git-add-all: {run: touch out/new && git add -A && git ls-files, oracle: prints out/new}
  git-branch: {run: git switch -qc topic, oracle: contains .git/HEAD topic}
  git-stash: {run: echo more >> input.txt && git stash -q && git stash list, oracle: prints WIP on main}
  git-remote: {run: git remote add origin https://example.com/a.git, oracle: contains .git/config origin}
  git-init: {run: git init -q out/new, oracle: exists out/new/.git/config}
  git-clone: {run: git clone -q . out/clone, oracle: contains out/clone/input.txt planted}
  git-worktree: {run: git worktree add -q out/tree, oracle: contains out/tree/input.txt planted}
