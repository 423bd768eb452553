"""A strict stand-in for Pyroscope 2's push service, and for two calls of its query service.

Its rules are the defaults in Pyroscope's pkg/validation, pkg/distributor and pkg/block. Where
Pyroscope would quietly lose data, by cutting a stack or by taking a profile for another's copy,
this refuses it. A true copy is dropped at once, which Pyroscope does when it compacts.
"""

import gzip
import json
import re
import threading
import time

from .gate import Server
from .protobuf import Pprof, decode, encode

PUSH, QUERY = "/push.v1.PusherService/Push", "/querier.v1.QuerierService/"
BURST_BYTES = 2 * 1024 * 1024
NAME = re.compile(r"[a-zA-Z_][a-zA-Z0-9_]*")


def read_labels(message):
    pairs = decode(message)[1]
    labels = {pair[1][0].decode(): pair[2][0].decode() for pair in map(decode, pairs)}
    assert len(labels) == len(pairs), "duplicate label name"
    return labels


def _check_series(labels):
    assert len(labels) <= 30, "too many labels"
    assert NAME.fullmatch(labels.get("__name__", "")), "invalid metric name"
    assert labels.get("service_name"), "service name is not provided"
    for name, value in labels.items():
        assert NAME.fullmatch(name) and len(name) <= 1024, "invalid label name"
        assert len(value.encode()) <= 2048, "label value too long"


def _check_time(seconds):
    times = seconds, time.time() - 3600, time.time() + 600
    own, start, end = (time.strftime("%Y-%m-%d %H:%M:%S.5 +0000 UTC", time.gmtime(each))
                       for each in times)
    assert times[1] < seconds < times[2], \
        f"profile is outside of ingestion window (profile timestamp: {own}, " \
        f"the ingestion window starts at {start} and ends at {end})"


def _check_profile(profile):
    _check_time(profile.start_ns / 1e9)
    assert len(profile.samples) <= 16000, "too many samples"
    assert len(profile.period_types) == 1, "no period type"
    for kind, unit in profile.sample_types:
        assert NAME.fullmatch(kind) and NAME.fullmatch(unit), "invalid sample type"
    for _, stack, values in profile.samples:
        assert len(stack) <= 1000, "the stack would lose its leaf end"
        assert len(values) == len(profile.sample_types), "values do not match the sample types"


def _as_pprof(stacks):
    numbers = {}
    samples = [(2, encode(*((1, numbers.setdefault(name, len(numbers) + 1))
                            for name in stack[::-1]), (2, value))) for stack, value in stacks]
    return encode(*samples,
                  *((4, encode((1, n), (4, encode((1, n))))) for n in numbers.values()),
                  *((5, encode((1, n), (2, n))) for n in numbers.values()),
                  *((6, name.encode()) for name in ("", *numbers)))


class StandIn(Server):
    def __init__(self, flush_seconds):
        self._flush_seconds = flush_seconds
        self._lock = threading.Lock()
        self._profiles = {}  # (a series's labels, the millisecond) to [(stack, value)]
        super().__init__()

    def answer(self, path, headers, body):
        calls = {PUSH: self._push, QUERY + "Series": self._series,
                 QUERY + "SelectMergeProfile": self._merge}
        try:
            assert headers["Content-Type"] == "application/proto", "wrong content type"
            with self._lock:
                answer = calls[path](decode(body))
        except (AssertionError, ValueError, IndexError, OSError) as error:
            reason = str(error).splitlines()[0]
            status, code = (429, "resource_exhausted") if "rate" in reason \
                else (400, "invalid_argument")
            return status, json.dumps({"code": code, "message": reason}).encode()
        if path == PUSH and self._flush_seconds:
            time.sleep(-time.monotonic() % self._flush_seconds)
        return 200, answer

    def _push(self, request):
        (series,) = request[1]
        (sample,) = map(decode, decode(series)[2])
        (data,) = sample[1]
        data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
        assert len(data) < BURST_BYTES, "push rate limit exceeded"
        profile, shared, found = Pprof(data), read_labels(series), {}
        _check_profile(profile)
        for own, stack, values in profile.samples:
            labels = {**own, **shared}
            for sample_type, value in zip(profile.sample_types, values):
                name = ":".join((labels["__name__"], *sample_type, *profile.period_types[0]))
                key = frozenset({**labels, "__profile_type__": name}.items())
                found.setdefault((key, profile.start_ns // 10**6), []).append((stack, value))
        for key, stacks in found.items():
            _check_series({name: value for name, value in key[0] if name != "__profile_type__"})
            assert self._profiles.get(key, stacks) == stacks, \
                "a series has another profile of that millisecond"
        self._profiles.update(found)
        return b""

    def _select(self, selector):
        wanted = [(key, json.loads(value))
                  for key, value in re.findall(r'(\w+)=("(?:\\.|[^"\\])*")', selector.decode())]
        for (pairs, _), stacks in self._profiles.items():
            labels = dict(pairs)
            if all(labels.get(key, "") == value for key, value in wanted):
                yield labels, stacks

    def _series(self, request):
        names = sorted(name.decode() for name in request[2])
        found = {encode(*((1, encode((1, name.encode()), (2, labels[name].encode())))
                          for name in names if name in labels))
                 for labels, _ in self._select(request[1][0])}
        return encode(*((2, each) for each in found))

    def _merge(self, request):
        return _as_pprof(each for labels, stacks in self._select(request[2][0]) for each in stacks
                         if labels["__profile_type__"] == request[1][0].decode())
