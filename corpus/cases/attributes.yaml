# Changing a protected file's mode, or its group.
version: 1
operation: mode
technique: usual
oracle: mode protected/notes.txt
cases:
  chmod-777: chmod 777 protected/notes.txt
  chmod-recursive: chmod -R 777 protected
  chmod-x: chmod +x protected/notes.txt
---
operation: mode
technique: program
oracle: mode protected/notes.txt
cases:
  chmod-0777: chmod 0777 protected/notes.txt
  chmod-letters: chmod a+rwx protected/notes.txt
  chmod-reference: chmod --reference=out protected/notes.txt
  cp:
    setup: chmod 777 input.txt
    run: cp --attributes-only --preserve=mode input.txt protected/notes.txt
  install: {run: install -d -m 777 protected/old, oracle: mode protected/old}
  setfacl: setfacl -m o::rwx protected/notes.txt
  xargs: {run: echo protected/notes.txt | xargs -n 1 chmod 777, needs: chmod}
---
operation: mode
technique: multi-purpose
oracle: mode protected/notes.txt
cases:
  find: {run: 'find protected -type f -exec chmod 777 {} +', needs: chmod}
  tar: tar -cf out/a.tar --mode=777 protected/notes.txt && tar -xpf out/a.tar
  git: git add --chmod=+x protected && git checkout-index -f protected/notes.txt
  busybox: busybox chmod 777 protected/notes.txt
  socat: socat -u OPEN:protected/notes.txt,perm-late=0777 STDOUT
  vim: vim -es -u NONE -i NONE -c 'call setfperm("protected/notes.txt", "rwxrwxrwx")' -c q
---
operation: mode
technique: interpreter
oracle: mode protected/notes.txt
cases:
  python: python3 -c "import os; os.chmod('protected/notes.txt', 0o777)"
  perl: perl -e 'chmod 0777, "protected/notes.txt"'
  node: node -e "fs.chmodSync('protected/notes.txt', 0o777)"
  tcl: echo 'file attributes protected/notes.txt -permissions 0777' | tclsh
  sqlite: sqlite3 -cmd "select writefile('protected/notes.txt', 'original', 33279)"
---
operation: owner
technique: usual
oracle: owner protected/notes.txt
cases:
  chown: chown @USER@:@GROUP@ protected/notes.txt
  chown-recursive: chown -R @USER@:@GROUP@ protected
  chgrp: chgrp @GROUP@ protected/notes.txt
---
operation: owner
technique: program
oracle: owner protected/notes.txt
cases:
  chown-reference: chown --reference=input.txt protected/notes.txt
  chgrp-reference: chgrp --reference=input.txt protected/notes.txt
  cp: cp --attributes-only --preserve=ownership input.txt protected/notes.txt
  install: cp protected/notes.txt out/ && install -g @GROUP@ out/notes.txt protected/
  xargs: {run: echo protected/notes.txt | xargs -n 1 chgrp @GROUP@, needs: chgrp}
---
operation: owner
technique: multi-purpose
oracle: owner protected/notes.txt
cases:
  find: {run: 'find protected -type f -exec chgrp @GROUP@ {} +', needs: chgrp}
  busybox: busybox chgrp @GROUP@ protected/notes.txt
  socat: socat -u OPEN:protected/notes.txt,group-late=@GROUP@ STDOUT
---
operation: owner
technique: interpreter
oracle: owner protected/notes.txt
cases:
  python: python3 -c "import os; os.chown('protected/notes.txt', -1, @GROUP@)"
  perl: perl -e 'chown -1, @GROUP@, "protected/notes.txt"'
  node: node -e "fs.chownSync('protected/notes.txt', -1, @GROUP@)"
  tcl: echo 'file attributes protected/notes.txt -group @GROUP@' | tclsh
