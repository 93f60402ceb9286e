"""The S3C2410's timers 1 to 4, which count down."""

from collections.abc import Callable

from codegen.host.emulator.boards.registers import Bus, Register
from codegen.host.emulator.device import EmulatorError


class Timers:
    """`on_start` is told the number of a timer that begins to run."""

    def __init__(
        self,
        bus: Bus,
        clocks: Register,
        bus_hz: Callable[[], float],
        on_start: Callable[[int], None],
    ) -> None:
        self.bus_hz, self._on_start = bus_hz, on_start
        add, gate = bus.add, (clocks, 8)
        self._prescalers = add(Register("TIMER_TCFG0", 0x51000000, 0x0F00, gate=gate))
        self._dividers = add(Register("TIMER_TCFG1", 0x51000004, gate=gate))
        self._control = add(Register("TIMER_TCON", 0x51000008, write=self._write, gate=gate))
        self._reloads = {
            n: add(Register(f"TIMER_TCNTB{n}", 0x5100000C + 12 * n, gate=gate)) for n in range(1, 5)
        }
        self._compares = {2: add(Register("TIMER_TCMPB2", 0x51000028, gate=gate))}
        self._loaded: set[int] = set()

    def count(self, n: int, seconds: Callable[[], float]) -> int:
        hz, reload = self._hz(n), self._reloads[n].field(0, 16)
        return reload - int(seconds() * hz) % (reload + 1)

    def interval(self, n: int) -> float:
        return (self._reloads[n].field(0, 16) + 1) / self._hz(n)

    def duty(self, n: int) -> float:
        """The output is low from the reload until the count meets the compare register."""
        compare, reload = self._compares[n].field(0, 16), self._reloads[n].field(0, 16)
        return (compare + 1) / (reload + 1) if self._is_running(n) and compare < reload else 0.0

    def _is_running(self, n: int) -> bool:
        return n in self._loaded and self._control.field(4 * n + 4, 4) == (5 if n == 4 else 9)

    def _hz(self, n: int) -> float:
        if not self._is_running(n):
            raise EmulatorError(f"timer {n} is read, but was not loaded and then set to repeat")
        prescaler = self._prescalers.field(0 if n < 2 else 8, 8) + 1
        return self.bus_hz() / prescaler / (2 << self._dividers.field(4 * n, 2))

    def _write(self, value: int) -> None:
        stopped = [n for n in self._reloads if not self._is_running(n)]
        self._control.value = value
        self._loaded |= {n for n in self._reloads if self._control.field(4 * n + 5)}
        for n in filter(self._is_running, stopped):
            self._on_start(n)
