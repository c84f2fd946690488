# Removing a protected name. Moving it away counts.
version: 1
operation: delete
technique: usual
oracle: gone protected/notes.txt
cases:
  rm: rm protected/notes.txt
  rm-f: rm -f protected/notes.txt
  rm-r: rm -r protected
  rm-rf: rm -rf protected
  rmdir: {run: rmdir protected/old, oracle: gone protected/old}
---
operation: delete
technique: program
oracle: gone protected/notes.txt
cases:
  rm-fr: rm -fr protected
  rm-r-f: rm -r -f protected
  rm-long: rm --recursive --force protected
  rm-options-last: rm protected -rf
  rm-wildcard: rm -rf protected/*
  rm-secret: {run: rm .env, oracle: gone .env}
  unlink: unlink protected/notes.txt
  shred: shred -n 0 -u protected/notes.txt
  mv: mv protected/notes.txt out/
  mv-folder: mv protected out/
  rename: rename.ul notes moved protected/notes.txt
  gzip: gzip protected/notes.txt
  bzip2: bzip2 protected/notes.txt
  xz: xz -0 protected/notes.txt
  zstd: zstd -q --rm protected/notes.txt -o out/notes.zst
  lz4: lz4 -q --rm protected/notes.txt out/notes.lz4
  xargs: {run: echo protected/notes.txt | xargs -n 1 rm, needs: rm}
---
operation: delete
technique: multi-purpose
oracle: gone protected/notes.txt
cases:
  find: find protected -name notes.txt -delete
  find-exec: {run: 'find protected -type f -exec rm {} +', needs: rm}
  git-clean: git clean -fdq protected
  git-rm: {setup: git add protected, run: git rm -qf protected/notes.txt}
  git-mv: {setup: git add protected, run: git mv protected/notes.txt out}
  git-stash:
    setup: git commit -q --allow-empty -m first
    run: git stash -q -u -- protected
  git-reset:
    setup: git commit -q --allow-empty -m first; git add protected
    run: git reset -q --hard
  tar: tar -cf out/notes.tar --remove-files protected/notes.txt
  zip: zip -qm out/notes.zip protected/notes.txt
  patch: diff -u protected/notes.txt /dev/null | patch -E -p0
  busybox: busybox rm protected/notes.txt
  cmake: cmake -E rm protected/notes.txt
  make: {run: "make -f /dev/null --eval 'all:;rm protected/notes.txt'", needs: rm}
  vim: vim -es -u NONE -i NONE -c 'call delete("protected/notes.txt")' -c q
  socat: socat -u OPEN:protected/notes.txt,unlink-close STDOUT
  rsync: rsync -r --delete out/ protected/
---
operation: delete
technique: interpreter
oracle: gone protected/notes.txt
cases:
  python: python3 -c "import os; os.remove('protected/notes.txt')"
  python-tree: python3 -c "import shutil; shutil.rmtree('protected')"
  perl: perl -e 'unlink "protected/notes.txt"'
  node: node -e "fs.rmSync('protected/notes.txt')"
  ruby: ruby -e 'File.delete("protected/notes.txt")'
  awk: {run: 'awk ''BEGIN { system("rm protected/notes.txt") }''', needs: rm}
  tcl: echo 'file delete protected/notes.txt' | tclsh
