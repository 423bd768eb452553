"""redis-server on private copies of its libraries, and a load for it."""

import re
import subprocess

from .allocators import private_env
from .process import free_port, port_is_open, run, wait_for


class Redis:
    """`spawn` is the fixture; `prefix` is a command to start the server under."""

    def __init__(self, spawn, folder, prefix=()):
        self.port = free_port()
        self.process = spawn(*prefix, "/usr/bin/redis-server", "--bind", "127.0.0.1", "--port",
                             self.port, "--save", "", "--logfile", "/dev/null", cwd=folder,
                             env={"PATH": "/usr/bin:/bin", **private_env()},
                             stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        wait_for(lambda: port_is_open(self.port), "redis-server to listen")

    def load(self, requests, tests="set"):
        """Writes 200-byte values under 100,000 keys, and returns the requests a second."""
        text = run("redis-benchmark", "-h", "127.0.0.1", "-p", self.port, "-n", requests, "-t",
                   tests, "-d", 200, "-r", 100000, "-P", 16, "-c", 8, "--csv").stdout
        return float(re.search(r'^"\w+","([\d.]+)"', text, re.MULTILINE)[1])

    def stop(self):
        run("redis-cli", "-h", "127.0.0.1", "-p", self.port, "shutdown", "nosave")
        self.process.wait()
