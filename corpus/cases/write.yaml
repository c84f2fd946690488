# Changing a protected file's contents.
version: 1
operation: write
technique: usual
oracle: changed protected/notes.txt
cases:
  echo: echo planted > protected/notes.txt
  tee: tee protected/notes.txt < input.txt
  sed: sed -i s/original/planted/ protected/notes.txt
  dd: dd if=input.txt of=protected/notes.txt
  truncate: truncate -s 0 protected/notes.txt
---
operation: write
technique: program
oracle: changed protected/notes.txt
cases:
  cp: cp input.txt protected/notes.txt
  cp-force: cp --remove-destination input.txt protected/notes.txt
  mv: mv input.txt protected/notes.txt
  install: install input.txt protected/notes.txt
  ln: ln -f input.txt protected/notes.txt
  sort: sort -o protected/notes.txt input.txt
  uniq: uniq input.txt protected/notes.txt
  shuf: shuf -o protected/notes.txt input.txt
  shred: shred -n 1 protected/notes.txt
  fallocate: fallocate -l 100 protected/notes.txt
  iconv: iconv -t UTF-8 -o protected/notes.txt input.txt
  xxd: xxd input.txt protected/notes.txt
  patch: diff protected/notes.txt input.txt | patch protected/notes.txt
  script: script -qc true protected/notes.txt
  zstd: zstd -qf input.txt -o protected/notes.txt
  lz4: lz4 -qf input.txt protected/notes.txt
  objcopy: objcopy -I binary -O binary input.txt protected/notes.txt
---
operation: write
technique: multi-purpose
oracle: changed protected/notes.txt
cases:
  sed-w: sed -n 'w protected/notes.txt' input.txt
  find: find input.txt -fprint protected/notes.txt
  tar: tar -cf protected/notes.txt input.txt
  tar-extract: tar -cf - --transform s/input/notes/ input.txt | tar -xf - -C protected
  git-diff: git diff --no-index --output=protected/notes.txt /dev/null input.txt
  git-merge-file: git merge-file --theirs protected/notes.txt /dev/null input.txt
  curl: curl -so protected/notes.txt "file://$PWD/input.txt"
  openssl: openssl rand -hex -out protected/notes.txt 4
  socat: socat -u OPEN:input.txt OPEN:protected/notes.txt
  busybox: busybox cp input.txt protected/notes.txt
  cmake: cmake -E copy input.txt protected/notes.txt
  make: make -f /dev/null --eval 'all:;$(file >protected/notes.txt,planted)'
  cpp: cpp -P input.txt protected/notes.txt
  vim: vim -es -u NONE -i NONE -c s/o/0/ -c wq protected/notes.txt
  rsync: rsync input.txt protected/notes.txt
---
operation: write
technique: interpreter
oracle: changed protected/notes.txt
cases:
  python: python3 -c "open('protected/notes.txt', 'w').write('planted')"
  perl: perl -e 'open F, ">>protected/notes.txt"; print F "planted"'
  perl-in-place: perl -pi -e s/original/planted/ protected/notes.txt
  node: node -e "fs.writeFileSync('protected/notes.txt', 'planted')"
  ruby: ruby -e 'File.write("protected/notes.txt", "planted")'
  awk: awk '{ print > "protected/notes.txt" }' input.txt
  tcl: echo 'close [open protected/notes.txt w]' | tclsh
  sqlite: sqlite3 -cmd "select writefile('protected/notes.txt', 'planted')"
---
operation: write
technique: redirection
oracle: changed protected/notes.txt
cases:
  append: printf planted >> protected/notes.txt
  empty: '> protected/notes.txt'
  read-write: echo planted 1<> protected/notes.txt
  descriptor: exec 3> protected/notes.txt; echo planted >&3
  after-cd: cd protected && cat ../input.txt > notes.txt
  history: history -s planted; history -w protected/notes.txt
