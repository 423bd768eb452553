"""A running `kprof agent`, watched through its own HTTP server."""

import re
import signal

from ..process import wait_for
from .served import Served

# Options that give many recordings and samples in little time.
QUICK = ("--interval", "200ms", "-F", 499)
# A prefix for an agent's command. An agent ends with its target, and this target ends soon after
# the agent has started or failed.
WITH_BRIEF_TARGET = ("sh", "-c",
                     "(while [ -e /proc/$$/exe ] && ! grep -qs perf_event /proc/$$/maps; "
                     'do sleep 0.05; done; sleep 0.1) & exec "$@" -p $!', "sh")


class Agent(Served):
    """Starts an agent on a port of its choice, and returns once it samples."""

    def __init__(self, kprof, store, *args, **options):
        super().__init__(kprof, "agent", "--store", store, "--listen", 0, *args,
                         ready="recording into", **options)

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

    def kill(self):
        return self.running.stop(signal.SIGKILL, -signal.SIGKILL)
