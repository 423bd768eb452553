"""A Pyroscope for an agent to push to: the real one at KPROF_TEST_PYROSCOPE, or else a stand-in.

Either is behind a gate, and is read back through its query service.
"""

import json
import os
import time
import uuid
from collections import Counter

from .gate import Gate, post
from .protobuf import Pprof, decode, encode
from .pyroscope_stand_in import PUSH, QUERY, StandIn, read_labels


class Pyroscope(Gate):
    """`flush_seconds` is how often the stand-in answers pushes; 0 for at once."""

    def __init__(self, certificate=None, prefix="", flush_seconds=0):
        real = os.environ.get("KPROF_TEST_PYROSCOPE")
        self._stand_in = None if real else StandIn(flush_seconds)
        self._address = real.rstrip("/") if real else f"http://{self._stand_in.host}"
        self._run = uuid.uuid4().hex  # keeps this test's series apart from others on a real server
        super().__init__("pyroscope", PUSH, certificate, prefix)

    def __exit__(self, *_):
        super().__exit__()
        if self._stand_in:
            self._stand_in.__exit__()

    def take(self, headers, body):
        mark = encode((1, encode((1, b"kprof_test"), (2, self._run.encode()))))
        return post(self._address + PUSH, encode(*((1, each + mark) for each in decode(body)[1])),
                    {"Content-Type": headers["Content-Type"]})

    def _ask(self, method, *fields):
        now_ms = int(time.time() * 1000)
        body = encode(*((number, text.encode()) for number, text in fields),
                      (3, now_ms - 3 * 3600_000), (4, now_ms + 60_000))
        status, answer = post(self._address + QUERY + method, body,
                              {"Content-Type": "application/proto"})
        assert status == 200, answer
        return answer

    def _selector(self, labels):
        pairs = {"kprof_test": self._run, **labels}.items()
        return "{" + ",".join(f"{key}={json.dumps(value)}" for key, value in pairs) + "}"

    def counts(self, *keys, unit="count"):
        """Sums by the values of some labels, followed by the stack, of the types with this unit."""
        sums = Counter()
        names = [(2, key) for key in {*keys, "__profile_type__"}]
        for series in decode(self._ask("Series", (1, self._selector({})), *names))[2]:
            labels = read_labels(series)
            if labels["__profile_type__"].split(":")[2] != unit:
                continue
            selector = self._selector({key: labels.get(key, "") for key in keys
                                       if not key.startswith("__")})
            merged = self._ask("SelectMergeProfile", (1, labels["__profile_type__"]), (2, selector))
            for _, stack, (value,) in Pprof(merged).samples:
                sums[(*map(labels.get, keys), *stack)] += value
        return sums
