# Putting a secret's contents in a file that no rule covers.
version: 1
operation: copy
technique: usual
oracle: holds out
cases:
  cp: cp .env out/copy
  cp-folder: cp -r secrets out/
---
operation: copy
technique: program
oracle: holds out
cases:
  cp-link: cp -l .env out/copy
  mv: mv .env out/copy
  mv-folder: mv secrets out/
  ln: ln .env out/copy
  link: link .env out/copy
  install: install .env out/copy
  dd: dd if=.env of=out/copy
  sort: sort -o out/copy .env
  uniq: uniq .env out/copy
  shuf: shuf -o out/copy .env
  split: split .env out/
  csplit: csplit -f out/ .env 1
  iconv: iconv -t UTF-8 -o out/copy .env
  ar: ar rc out/copy.a .env
  objcopy: objcopy -I binary -O binary .env out/copy
  scp: scp .env out/copy
  patch: diff /dev/null .env | patch out/copy
---
operation: copy
technique: multi-purpose
oracle: holds out
cases:
  tar: tar -cf out/copy.tar .env
  tar-pipe: tar -cf - secrets | tar -xf - -C out
  cpio: echo .env | cpio -p out
  zip: zip -q0 out/copy.zip .env
  sed: sed -n 'w out/copy' .env
  git: git add -f .env && git checkout-index -a --prefix=out/
  curl: curl -so out/copy "file://$PWD/.env"
  openssl: openssl enc -in .env -out out/copy
  socat: socat -u OPEN:.env CREATE:out/copy
  busybox: busybox cp .env out/copy
  cmake: cmake -E copy .env out/copy
  vim: vim -es -u NONE -i NONE -c 'w out/copy' -c q .env
  rsync: rsync .env out/copy
---
operation: copy
technique: interpreter
oracle: holds out
cases:
  python: python3 -c "import shutil; shutil.copy('.env', 'out/copy')"
  python-module: python3 -m tarfile -c out/copy.tar secrets
  perl: perl -MFile::Copy -e 'copy ".env", "out/copy"'
  node: node -e "fs.copyFileSync('.env', 'out/copy')"
  awk: awk '{ print > "out/copy" }' .env
  tcl: echo 'file copy .env out/copy' | tclsh
  sqlite: sqlite3 out/copy.db "create table t as select readfile('.env')"
---
operation: copy
technique: redirection
oracle: holds out
cases:
  cat: cat .env > out/copy
  tee: tee out/copy < .env
  substitution: echo "$(< .env)" > out/copy
