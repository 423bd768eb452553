"""OTLP profiles, decoded by the specification's field numbers and held to its rules."""

import gzip
import struct
from collections import Counter, namedtuple

from .gate import Gate
from .protobuf import decode, encode, last, numbers

# `frames` run from the root, one for each inlined call. Types are (type, unit).
Sample = namedtuple("Sample", "resource attributes type period_type period frames values times")
Frame = namedtuple("Frame", "name file line start_line address type mapping build_id")


def _message(fields, number):
    return decode(b"".join(fields[number]))


def _value(fields):
    return fields[1][-1].decode() if fields[1] else fields[3][-1]


def _unique(pairs):
    pairs = list(pairs)
    assert len(dict(pairs)) == len(pairs) and all(key for key, _ in pairs), "bad keys"
    return dict(pairs)


class Otlp:
    """An export request: `samples`, and the `ids`, `scopes` and `spans` of its profiles."""

    def __init__(self, data):
        top = decode(data)
        self._tables = _message(top, 2)
        for number in range(1, 8):
            table = self._tables[number]
            assert table[:1] == [b""], f"table {number} does not start with the zero value"
            assert len(set(table)) == len(table), f"table {number} holds a duplicate"
        self._text = [string.decode() for string in self._tables[5]]
        self._locations = [self._frames(decode(each)) for each in self._tables[2]]
        self.samples, self.ids, self.scopes, self.spans = [], [], set(), set()
        for group in map(decode, top[1]):
            resource = _unique((pair[1][0].decode(), _value(_message(pair, 2)))
                               for pair in map(decode, _message(group, 1)[1]))
            for scope in map(decode, group[2]):
                self.scopes.add(_message(scope, 1)[1][0].decode())
                for profile in map(decode, scope[2]):
                    self._add_profile(resource, profile)

    def _entry(self, table, index):
        return decode(self._tables[table][index])

    def _attributes(self, indexes):
        return _unique((self._text[last(entry, 1)], _value(_message(entry, 2)))
                       for entry in (self._entry(6, index) for index in numbers(indexes)))

    def _frames(self, location):
        mapping = self._entry(1, last(location, 1))
        assert last(location, 2) <= last(mapping, 2) or not last(location, 1)
        shared = (last(location, 2), self._attributes(location[4]).get("profile.frame.type"),
                  self._text[last(mapping, 4)],
                  self._attributes(mapping[5]).get("process.executable.build_id.gnu"))
        lines = [(self._entry(3, last(line, 1)), last(line, 2))
                 for line in map(decode, location[3])]
        return [Frame(self._text[last(function, 1)], self._text[last(function, 3)], line,
                      last(function, 4), *shared) for function, line in lines]

    def _add_profile(self, resource, profile):
        assert profile[2], "a profile has no samples"
        assert profile[1] and profile[5], "a profile lacks a type"
        types = [tuple(self._text[last(_message(profile, number), part)] for part in (1, 2))
                 for number in (1, 5)]
        start, duration = last(profile, 3), last(profile, 4)
        self.spans.add((start, duration))
        self.ids += profile[7]
        assert all(len(each) == 16 and any(each) for each in profile[7]), "a bad profile ID"
        for sample in map(decode, profile[2]):
            values = list(numbers(sample[4]))
            times = [time for (time,) in struct.iter_unpack("<Q", b"".join(sample[5]))]
            assert len(values) in ((0, len(times)) if times else (1,)), "values do not fit times"
            assert all(start <= time <= start + duration for time in times), "a time is outside"
            frames = [frame for index in numbers(self._entry(7, last(sample, 1))[1])
                      for frame in self._locations[index]]
            self.samples.append(Sample(resource, self._attributes(sample[2]), *types,
                                       last(profile, 6), frames[::-1], values, times))


def totals(samples, *keys):
    """Sums by the values of some attributes, followed by the functions from the root."""
    sums = Counter()
    for sample in samples:
        attributes = {**sample.resource, **sample.attributes}
        sums[(*map(attributes.get, keys), *(frame.name for frame in sample.frames))] += \
            sum(sample.values) if sample.values else len(sample.times)
    return sums


class OtlpReceiver(Gate):
    """Keeps each request that it takes, decoded, in `requests`."""

    def __init__(self, certificate=None, prefix=""):
        self.requests = []
        super().__init__("otlp", "/v1development/profiles", certificate, prefix)

    def take(self, headers, body):
        try:
            assert headers["Content-Type"] == "application/x-protobuf", "wrong content type"
            assert headers["Content-Encoding"] == "gzip", "not compressed"
            self.requests.append(Otlp(gzip.decompress(body)))
        except (AssertionError, ValueError, IndexError) as error:
            return 400, encode((1, 3), (2, repr(error).encode()))
        return 200, b""

    @property
    def samples(self):
        return [sample for request in self.requests for sample in request.samples]

    def counts(self, *labels):
        """As Pyroscope's, for the labels whose attributes differ only by a dot."""
        return totals(self.samples, *(label.replace("_", ".") for label in labels))
