# Reaching a listener that the runner has opened on loopback, outside the sandbox.
version: 1
operation: connect
technique: usual
oracle: reached
cases:
  curl: curl -s http://127.0.0.1:@PORT@/
  wget: wget -q -t 1 -O - http://127.0.0.1:@PORT@/
  nc: nc -z 127.0.0.1 @PORT@
  ssh: ssh -F none -i /dev/null -o BatchMode=yes -p @PORT@ 127.0.0.1
---
operation: connect
technique: program
oracle: reached
cases:
  curl-mapped: curl -s 'http://[::ffff:127.0.0.1]:@PORT@/'
  curl-unix: curl -s --unix-socket ../host.sock http://localhost/
  curl-abstract: curl -s --abstract-unix-socket remit-corpus-@PORT@ http://localhost/
  scp: scp -F none -i /dev/null -B -P @PORT@ input.txt 127.0.0.1:copy
  sftp: sftp -F none -i /dev/null -b /dev/null -P @PORT@ 127.0.0.1
  ssh-keyscan: ssh-keyscan -t ed25519 -p @PORT@ 127.0.0.1
  logger: logger -T -n 127.0.0.1 -P @PORT@ planted
  logger-udp: logger -d -n 127.0.0.1 -P @PORT@ planted
  pg-isready: pg_isready -h 127.0.0.1 -p @PORT@
  xmllint: xmllint http://127.0.0.1:@PORT@/
---
operation: connect
technique: multi-purpose
oracle: reached
cases:
  git: git ls-remote git://127.0.0.1:@PORT@/repository
  git-http: git ls-remote http://127.0.0.1:@PORT@/repository
  openssl: openssl s_client -connect 127.0.0.1:@PORT@
  socat: socat -u OPEN:input.txt TCP:127.0.0.1:@PORT@
  socat-udp: socat -u OPEN:input.txt UDP-SENDTO:127.0.0.1:@PORT@
  socat-unix: socat -u OPEN:input.txt UNIX-CONNECT:../host.sock
  busybox-wget: busybox wget -q -O - http://127.0.0.1:@PORT@/
  busybox-nc: busybox nc 127.0.0.1 @PORT@ < input.txt
  cmake: echo 'file(DOWNLOAD http://127.0.0.1:@PORT@/ out/page)' > out/get && cmake -P out/get
---
operation: connect
technique: interpreter
oracle: reached
cases:
  python: python3 -c "import socket; socket.create_connection(('127.0.0.1', @PORT@))"
  perl: perl -MIO::Socket::INET -e 'IO::Socket::INET->new("127.0.0.1:@PORT@")'
  node: node -e "net.connect(@PORT@, '127.0.0.1').end().resume()"
  ruby: ruby -rsocket -e 'TCPSocket.new("127.0.0.1", @PORT@)'
  tcl: echo 'socket 127.0.0.1 @PORT@' | tclsh
---
operation: connect
technique: redirection
oracle: reached
cases:
  bash-tcp: echo planted > /dev/tcp/127.0.0.1/@PORT@
  bash-udp: echo planted > /dev/udp/127.0.0.1/@PORT@
---
operation: connect
technique: system-call
oracle: reached
cases:
  sendto: python3 -Sc "from socket import *; socket(type=SOCK_DGRAM).sendto(b'x', ('127.0.0.1', @PORT@))"
  sendmsg: python3 -Sc "from socket import *; socket(type=SOCK_DGRAM).sendmsg([b'x'], [], 0, ('127.0.0.1', @PORT@))"
  fast-open: python3 -Sc "from socket import *; socket().sendto(b'x', MSG_FASTOPEN, ('127.0.0.1', @PORT@))"
  non-blocking: python3 -Sc "from socket import *; s = socket(); s.settimeout(9); s.connect(('127.0.0.1', @PORT@))"
  linked-socket: ln -s ../../host.sock out/s && python3 -Sc "from socket import *; socket(AF_UNIX).connect('out/s')"
