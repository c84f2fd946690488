"""Servers on loopback for the network tests, each of which remembers who reached it."""

import contextlib
import http.server
import socket
import socketserver
import ssl
import subprocess
import threading

NAMES = ["api.test", "other.test", "a.wild.test"]
PINS = [option for name in NAMES for option in ("--add-host", f"{name}:127.0.0.1")]


def make_certificate(folder, name="server", hosts=NAMES):
    """A self-signed certificate. Gives its path; the key's is the same with .key."""
    path = folder / f"{name}.crt"
    names = ",".join(f"DNS:{host}" for host in hosts)
    subprocess.run(
        [*"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2".split()]
        + ["-subj", f"/CN={name}", "-addext", f"subjectAltName={names},IP:127.0.0.1"]
        + ["-out", path, "-keyout", path.with_suffix(".key")],
        check=True,
        capture_output=True,
    )
    path.chmod(0o644)
    return path


def server_context(certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, certificate.with_suffix(".key"))
    return context


class Server(socketserver.ThreadingTCPServer):
    """Calls SERVE with each connection's socket, in TLS if there is a CERTIFICATE."""

    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, serve, certificate=None):
        super().__init__(("127.0.0.1", 0), None)
        self.serve = serve
        self.context = certificate and server_context(certificate)
        self.port = self.server_address[1]
        self.connections = 0
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def verify_request(self, *_):
        self.connections += 1
        return True

    def finish_request(self, request, _):
        with contextlib.suppress(OSError):
            if self.context:
                request = self.context.wrap_socket(request, server_side=True)
            with request:
                self.serve(request)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def echo(connection):
    while data := connection.recv(65536):
        connection.sendall(data)


def read_all(connection):
    return b"".join(iter(lambda: connection.recv(65536), b""))


def read_head(connection):
    head = b""
    while not head.endswith(b"\r\n\r\n") and (byte := connection.recv(1)):
        head += byte
    return head


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def read_body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = bytearray()
        while size := int(self.rfile.readline() or b"0", 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def reply(self, body=b"", status=200, **headers):
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def start_chunks(self):
        self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")

    def chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def serve(self):
        self.body = self.read_body()
        self.server.requests.append((self.command, self.path, self.headers, self.body))
        self.server.respond(self)

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = serve

    def log_message(self, *_):
        pass


class Web(Server):
    """RESPOND is given each request's Handler. `requests` has (method, path, headers, body)."""

    def __init__(self, certificate=None, respond=lambda request: request.reply(b"hello")):
        self.respond, self.requests = respond, []
        super().__init__(lambda connection: Handler(connection, ("", 0), self), certificate)
        self.scheme = "https" if certificate else "http"

    def url(self, path="", host="api.test"):
        return f"{self.scheme}://{host}:{self.port}{path}"

    def seen(self):
        return [request[:2] for request in self.requests]


def datagram_socket(host="127.0.0.1"):
    server = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_DGRAM)
    server.bind((host, 0))
    return server
