"""A running `kprof agent`, watched through its own HTTP server."""

import http.client
import re
import signal

from ..process import wait_for

# Options that give many recordings and samples in little time.
QUICK = ("--interval", "200ms", "-F", 499)


class Agent:
    """Starts an agent on a port of its choice, and returns once it samples."""

    def __init__(self, kprof, store, *args, token=None, **options):
        self.running = kprof.start("agent", "--store", store, "--listen", 0, *args, **options)
        self.pid = self.running.pid
        self.token = token
        wait_for(self._has_started, "the agent to start")
        self.port = int(re.search(r"listening on http://.*:(\d+)/", self.stderr)[1])

    def _has_started(self):
        ended = self.running.process.poll() is not None
        started = "recording into" in self.stderr
        assert started or not ended, f"the agent ended early:\n{self.stderr}"
        return started

    @property
    def stderr(self):
        return self.running.stderr

    def request(self, target, headers=None, method="GET"):
        """The status and the body. The token is shown unless there are other headers."""
        if headers is None:
            headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            connection.request(method, target, headers=headers)
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            connection.close()

    def metric(self, name, *parts):
        """The sum of kprof_NAME over the series whose labels contain all of `parts`."""
        status, body = self.request("/metrics")
        assert status == 200, body
        values = [float(value) for labels, value
                  in re.findall(rf"^kprof_{name}({{.*}})? (\S+)$", body.decode(), re.M)
                  if all(str(part) in labels for part in parts)]
        assert values, f"there is no kprof_{name} with {parts}"
        return sum(values)

    def wait_for_more(self, name, amount=1, *parts):
        goal = self.metric(name, *parts) + amount
        self.wait_until(name, lambda value: value >= goal, *parts)

    def wait_until(self, name, condition, *parts):
        try:
            wait_for(lambda: condition(self.metric(name, *parts)), f"kprof_{name} {parts}")
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.stderr}") from None

    def wait_until_pushed(self, *parts):
        self.wait_until("push_backlog_recordings", lambda backlog: backlog == 0, *parts)

    def stop(self, status=0):
        return self.running.stop(signal.SIGTERM, status)

    def kill(self):
        return self.running.stop(signal.SIGKILL, -signal.SIGKILL)
