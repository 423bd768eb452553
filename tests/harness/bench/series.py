"""One quantity, measured in several rounds."""

import operator
import statistics


class Series:
    """Arithmetic goes round by round, so that a ratio compares runs that were neighbours."""

    def __init__(self, values):
        self.values = list(values)

    @classmethod
    def of(cls, value):
        if isinstance(value, Series):
            return value
        return cls(value if isinstance(value, (list, tuple)) else [value])

    @property
    def median(self):
        return statistics.median(self.values)

    @property
    def spread(self):
        """Half the range, as a fraction of the median."""
        return (max(self.values) - min(self.values)) / 2 / abs(self.median or 1)

    def _combine(self, other, operation):
        mine, theirs = self.values, Series.of(other).values
        rounds = max(len(mine), len(theirs))
        return Series(operation(mine[i % len(mine)], theirs[i % len(theirs)])
                      for i in range(rounds))

    def __add__(self, other):
        return self._combine(other, operator.add)

    def __sub__(self, other):
        return self._combine(other, operator.sub)

    def __mul__(self, other):
        return self._combine(other, operator.mul)

    def __truediv__(self, other):
        return self._combine(other, lambda a, b: a / b if b else float("inf"))

    def __rtruediv__(self, other):
        return Series.of(other) / self
