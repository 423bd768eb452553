"""A strict stand-in for Pyroscope's push service.

Its rules are the defaults in Pyroscope's pkg/validation. Where Pyroscope would quietly lose data,
by cutting a stack or by taking a profile for another's copy, this refuses it.
"""

import gzip
import re
import ssl
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .protobuf import Pprof, decode

BURST_BYTES = 2 * 1024 * 1024
NAME = re.compile(r"[a-zA-Z_][a-zA-Z0-9_]*")


def _check_series(labels):
    assert len(labels) <= 30, "too many labels"
    assert NAME.fullmatch(labels.get("__name__", "")), "invalid metric name"
    assert labels.get("service_name"), "service name is not provided"
    for name, value in labels.items():
        assert NAME.fullmatch(name) and len(name) <= 1024, "invalid label name"
        assert len(value.encode()) <= 2048, "label value too long"


def _check_profile(profile):
    assert -600 < time.time() - profile.start_ns / 1e9 < 3600, "not in the ingestion window"
    assert len(profile.samples) <= 16000, "too many samples"
    assert len(profile.period_types) == 1, "no period type"
    for kind, unit in profile.sample_types:
        assert NAME.fullmatch(kind) and NAME.fullmatch(unit), "invalid sample type"
    for _, stack, values in profile.samples:
        assert len(stack) <= 1000, "the stack would lose its leaf end"
        assert len(values) == len(profile.sample_types), "values do not match the sample types"


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        status, text = self.server.answer(self.path, self.headers, body)
        self.wfile.write(f"HTTP/1.1 {status} -\r\nContent-Length: {len(text.encode())}\r\n\r\n"
                         f"{text}".encode())


class Pyroscope(ThreadingHTTPServer):
    """`intercept(headers)` may return a status to answer with, in place of taking the profile."""

    def __init__(self, certificate=None, prefix=""):
        super().__init__(("127.0.0.1", 0), _Handler)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"pyroscope{'+https' if certificate else ''}://{self.host}{prefix}"
        self.intercept = lambda headers: None
        self.samples = []  # (labels, function names from the root, count)
        self.taken, self.refusals = [], []  # of requests: their headers; the reasons
        self._path = f"{prefix}/push.v1.PusherService/Push"
        self._seen = set()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """An agent that is stopped hangs up."""

    def counts(self, *keys):
        """Sums by the values of some labels, followed by the stack."""
        sums = Counter()
        for labels, stack, count in self.samples:
            sums[(*(labels.get(key) for key in keys), *stack)] += count
        return sums

    def answer(self, path, headers, body):
        if status := self.intercept(headers):
            return status, f"intercepted: {headers['Authorization']}"
        try:
            assert path == self._path, "wrong path"
            assert headers["Content-Type"] == "application/proto", "wrong content type"
            self._take(body)
        except (AssertionError, ValueError, IndexError, OSError) as error:
            self.refusals.append(str(error).splitlines()[0])
            return 429 if "burst" in self.refusals[-1] else 400, self.refusals[-1]
        self.taken.append(headers)
        return 200, ""

    def _take(self, body):
        (series,) = map(decode, decode(body)[1])
        (sample,) = map(decode, series[2])
        labels = {pair[1][0].decode(): pair[2][0].decode() for pair in map(decode, series[1])}
        assert len(labels) == len(series[1]), "duplicate label name"
        (data,) = sample[1]
        data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
        assert len(data) < BURST_BYTES, "over the burst size"
        profile = Pprof(data)
        _check_profile(profile)
        if labels.get("__name__") == "process_cpu":
            assert profile.sample_types[-1:] == profile.period_types == [("cpu", "nanoseconds")]
        samples = [({**own, **labels}, stack, values[0]) for own, stack, values in profile.samples]
        every_series = {frozenset(each.items()) for each, _, _ in samples}
        for each in every_series:
            _check_series(dict(each))
        keys = {(each, profile.start_ns // 10**6) for each in every_series}
        assert not keys & self._seen, "a series has a profile of that millisecond already"
        self._seen |= keys
        self.samples += samples
