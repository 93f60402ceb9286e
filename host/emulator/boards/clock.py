"""Emulated time, and what is set to happen in it."""

import math
from collections.abc import Callable


class Clock:
    def __init__(self) -> None:
        self.seconds = 0.0
        self._alarms: dict[str, tuple[float, Callable[[], None]]] = {}

    @property
    def next_alarm(self) -> float:
        return min((when for when, _ in self._alarms.values()), default=math.inf)

    def after(self, name: str, delay: float, action: Callable[[], None]) -> None:
        """Replaces the alarm of that name."""
        self._alarms[name] = (self.seconds + delay, action)

    def every(self, name: str, interval: float, action: Callable[[], None]) -> None:
        def repeat() -> None:
            self.after(name, interval, repeat)
            action()

        self.after(name, interval, repeat)

    def cancel(self, name: str) -> None:
        self._alarms.pop(name, None)

    def advance(self, end: float) -> None:
        """To `end`, or to the next alarm if that is sooner."""
        self.seconds = max(self.seconds, min(end, self.next_alarm))
        for name in list(self._alarms):
            if name in self._alarms and self._alarms[name][0] <= self.seconds:
                self._alarms.pop(name)[1]()
