"""kprof's HTTP server: that of `kprof serve`, and what an agent's has in common with it."""

import http.client
import json
import re
import signal
from urllib.parse import urlencode

from ..process import wait_for


class Served:
    """Starts kprof on a port of its choice, and returns once it has printed `ready`."""

    def __init__(self, kprof, *args, ready="listening on", token=None, **options):
        self.running = kprof.start(*args, **options)
        self.pid = self.running.pid
        self.token = token
        wait_for(lambda: self._has_printed(ready), "kprof to start")
        self.port = int(re.search(r"listening on http://.*:(\d+)/", self.stderr)[1])
        self.url = f"http://127.0.0.1:{self.port}/"

    def _has_printed(self, ready):
        ended = self.running.process.poll() is not None
        started = ready in self.stderr
        assert started or not ended, f"kprof ended early:\n{self.stderr}"
        return started

    @property
    def stderr(self):
        return self.running.stderr

    def request(self, target, headers=None, method="GET"):
        """The status and the body. The token is shown unless there are other headers."""
        if headers is None:
            headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=90)
        try:
            connection.request(method, target, headers=headers)
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            connection.close()

    def api(self, route, status=200, **parameters):
        """The answer of /api/ROUTE, parsed if it is JSON. before_label stands for before.label."""
        named = {re.sub("^(before|after)_", r"\1.", key): value
                 for key, value in parameters.items()}
        got, body = self.request(f"/api/{route}?{urlencode(named, doseq=True)}")
        assert got == status, body
        if status != 200:
            return body.decode()
        return body if "format" in parameters else json.loads(body)

    def stop(self, status=0):
        return self.running.stop(signal.SIGTERM, status)


def serve(kprof, source, *args, **options):
    return Served(kprof, "serve", source, "--listen", 0, *args, **options)
