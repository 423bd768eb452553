"""Recordings with a timeline, made up from a list of events and encoded without kprof."""

import json
from dataclasses import dataclass
from typing import NamedTuple

from .recordings import encode_recording

START_NS = 17 * 10**17
EVENTS_PER_RECORD = 50_000


@dataclass
class Source:
    """`measure` and `period` are as in profile.proto."""

    type: str
    unit: str = "nanoseconds"
    measure: int = 0
    hz: int = 0
    period: int = 0


class Event(NamedTuple):
    """One sample, or with `wait_us` one wait. `thread` is "NAME/TID", of the process "server".

    `stack` is folded text. A frame may be NAME@FILE:LINE, NAME_[k], or a mark in brackets.
    """

    time_us: int
    thread: str
    stack: str
    wait_us: int = 0
    waker: int = 0
    source: int = 0
    weight: int = 0  # beyond its source's period, or its duration


class Numbering(dict):
    def __missing__(self, key):
        self[key] = len(self)
        return self[key]


def timeline_recording(events, seconds, *sources):
    strings, functions, frames, samples = (Numbering() for _ in range(4))
    events = sorted(events)
    sums, parts = {}, [f"time_nanos: {START_NS} duration_nanos: {seconds * 10**9}"]
    assert strings[""] == 0

    for first in range(0, len(events), EVENTS_PER_RECORD):
        chunk = events[first:first + EVENTS_PER_RECORD]
        numbers = [samples[e.thread, e.stack, bool(e.wait_us), e.source] for e in chunk]
        for number, e in zip(numbers, chunk):
            count, weight = sums.get(number, (0, 0))
            sums[number] = count + 1, weight + e.weight + (1000 * e.wait_us
                                                           or sources[e.source].period)
        times = [0] + [e.time_us for e in chunk]
        parts.append(f"""events {{ time: {[b - a for a, b in zip(times, times[1:])]}
            sample: {numbers} cpu: {[0] * len(chunk)} count: {[1] * len(chunk)}
            duration: {[e.wait_us for e in chunk]} weight: {[e.weight for e in chunk]}
            waker_tid: {[e.waker for e in chunk]} }}""")

    for (thread, stack, is_wait, source), number in samples.items():
        labels = dict(zip(["thread", "tid"], thread.split("/")), process="server")
        labels.update({"state": "blocked"} if is_wait else {})
        values = [0, 0] * source + [*sums[number]] + [0, 0] * (len(sources) - source - 1)
        parts.append(f"sample {{ location_id: {[frames[f] + 1 for f in stack.split(';')[::-1]]}"
                     f" value: {values}")
        parts += [f"label {{ key: {strings[key]} str: {strings[value]} }}"
                  for key, value in labels.items()] + ["}"]
    for frame, number in frames.items():
        name, _, place = frame.removesuffix("_[k]").partition("@")
        file, _, line = place.partition(":")
        kind = 4 if frame.startswith("[") else int(frame.endswith("_[k]"))
        parts.append(f"location {{ id: {number + 1} kind: {kind} line {{ line: {line or 0} "
                     f"function_id: {functions[name, file] + 1} }} }}")
    parts += [f"function {{ id: {number + 1} name: {strings[name]} filename: {strings[file]} }}"
              for (name, file), number in functions.items()]

    main, described = sources[0], ""
    for source in sources:
        counts = "samples" if source is main else f"{source.type}_samples"
        parts += [f"sample_type {{ type: {strings[kind]} unit: {strings[unit]} }}"
                  for kind, unit in [(counts, "count"), (source.type, source.unit)]]
        described += (f"sources {{ measure: {source.measure} frequency_hz: {source.hz} "
                      f"period: {source.period} }}")
    parts.append(f"""period_type {{ type: {strings[main.type]} unit: {strings[main.unit]} }}
        period: {main.period} kprof {{ measure: {main.measure} frequency_hz: {main.hz} timeline: 1
        {f'version: 2 {described}' if sources[1:] else 'version: 1'} }}""")
    return encode_recording("\n".join([*parts, f"string_table: {json.dumps([*strings])}"]))
