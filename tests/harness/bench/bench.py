"""What a benchmark measures with, and reports to."""

from dataclasses import dataclass
from typing import Optional

from ..kprof import Kprof
from ..paths import BUILD
from ..process import Processes
from .cost import Measured
from .series import Series


@dataclass
class Row:
    label: str
    unit: str
    ours: Series
    peer: str
    theirs: Optional[Series]
    at_most: Optional[float]
    at_least: Optional[float]

    @property
    def judged(self):
        """What the target applies to."""
        return self.ours / self.theirs if self.theirs else self.ours

    @property
    def met(self):
        """By differences: noise can put a peer's cost below zero, and so turn a ratio's sign."""
        def excess(bound):
            return (self.ours - (self.theirs * bound if self.theirs else bound)).median

        return ((self.at_most is None or excess(self.at_most) <= 0)
                and (self.at_least is None or excess(self.at_least) >= 0))


class Rounds:
    """One contender's results. `rounds.cpu_s` is the Series of that field or key of each."""

    def __init__(self):
        self.results = []

    def __getattr__(self, field):
        return Series(result[field] if isinstance(result, dict) else getattr(result, field)
                      for result in self.results)


class Bench:
    """`folder` is scratch space, and `kprof` and `spawn` are as the pytest fixtures."""

    def __init__(self, folder, runs):
        self.folder = folder
        self.runs = runs
        self.rows = []
        self.kprof = Kprof(folder)
        self._processes = Processes()
        self.spawn = self._processes.start

    @staticmethod
    def program(name):
        """The program that make built from tests/bench/NAME.c and kprof's own code."""
        return BUILD / "bench" / name

    def start(self, *argv, status=0, env=None, **options):
        """Starts a program in `folder`. Its wait() or stop() gives a Cost."""
        options = {"cwd": self.folder, "env": {**self.kprof.env, **(env or {})}, **options}
        return Measured(self.spawn, argv, status, options)

    def measure(self, *argv, **options):
        """Runs a program to its end, for a Cost."""
        return self.start(*argv, **options).wait()

    def alternate(self, *contenders, runs=None, warm_up=True):
        """Calls each function in turn, for several rounds, and returns one result for each.

        That is a Series if the function returns a number, and Rounds if a Cost or a dict.
        """
        if warm_up:
            for contender in contenders:
                contender()
        everyone = [Rounds() for _ in contenders]
        for number in range(min(runs or self.runs, self.runs)):
            for contender, rounds in list(zip(contenders, everyone))[::-1 if number % 2 else 1]:
                rounds.results.append(contender())
        return [Series(rounds.results) if isinstance(rounds.results[0], (int, float)) else rounds
                for rounds in everyone]

    def value(self, label, ours, unit="", at_most=None, at_least=None):
        """Reports a figure, with a target in its unit. "s", "B" and "/s" are scaled for print."""
        self.rows.append(Row(label, unit, Series.of(ours), "", None, at_most, at_least))

    def ratio(self, label, ours, peer, theirs, unit="", at_most=None, at_least=None):
        """Reports a figure beside a peer's, with a target for ours divided by theirs."""
        self.rows.append(Row(label, unit, Series.of(ours), peer, Series.of(theirs), at_most,
                             at_least))

    def close(self):
        self.kprof.close()
        self._processes.close()
