"""How far a sanitizer run or a sweep has come, for another thread to read."""

from collections.abc import Callable


class Progress:
    def __init__(self) -> None:
        self.label = ""
        self._start = 0.0
        self._share = 1.0
        self._within: Callable[[], float] = float

    def begin(self, label: str, start: float, share: float) -> None:
        """A dispatch is next that makes up this share of the whole."""
        self.label, self._start, self._share, self._within = label, start, share, float

    def follow(self, fraction: Callable[[], float]) -> None:
        self._within = fraction

    @property
    def fraction(self) -> float:
        return self._start + self._share * self._within()
