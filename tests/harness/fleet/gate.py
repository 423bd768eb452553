"""The HTTP server that an agent pushes to in a test, which can fail in any way on demand."""

import http.client
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        status, answer, *more = self.server.answer(self.path, self.headers, body)
        head = f"HTTP/1.1 {status} -\r\nContent-Length: {len(answer)}\r\n"
        head += "".join(f"{line}\r\n" for line in more) + "\r\n"
        self.wfile.write(head.encode() + answer)


class Server(ThreadingHTTPServer):
    """Serves on loopback. A subclass has answer(path, headers, body), for (status, bytes)."""

    request_queue_size = 256

    def __init__(self, certificate=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.host = f"127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """An agent that is stopped hangs up."""


class Gate(Server):
    """Passes each push to take(headers, body), unless the test steps in.

    `intercept(headers)` may return an answer instead: a status, or (status, bytes, header...).
    `rewrite(status)` may return a status to answer with after the push was passed on.
    """

    def __init__(self, scheme, path, certificate=None, prefix=""):
        self._path = prefix + path
        self.intercept = self.rewrite = lambda _: None
        self.taken, self.refusals = [], []  # of requests: their headers; the answers
        self._bodies = set()
        super().__init__(certificate)
        self.url = f"{scheme}{'+https' if certificate else ''}://{self.host}{prefix}"

    @property
    def distinct_bodies(self):
        """Of the requests that were taken."""
        return len(self._bodies)

    def answer(self, path, headers, body):
        if instead := self.intercept(headers):
            echo = f"intercepted: {headers['Authorization']}".encode()
            return instead if isinstance(instead, tuple) else (instead, echo)
        status, answer = self.take(headers, body) if path == self._path else (404, b"wrong path")
        if status == 200:
            self.taken.append(headers)
            self._bodies.add(body)
        else:
            self.refusals.append(answer.decode(errors="replace"))
        return self.rewrite(status) or status, answer


def post(url, body, headers):
    """The status and the body of the answer. It uses no proxy."""
    parts = urlsplit(url)
    kind = http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
    connection = kind(parts.netloc, timeout=60)
    try:
        connection.request("POST", url.partition(parts.netloc)[2], body, headers)
        response = connection.getresponse()
        return response.status, response.read()
    finally:
        connection.close()
