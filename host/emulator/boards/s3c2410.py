"""The S3C2410 as U-Boot's `go` leaves it: clocks, timers 1 and 3, port H and UART0."""

from collections.abc import Callable
from functools import partial

from unicorn import arm_const as arm

from codegen.host.cpu import DATA
from codegen.host.emulator.boards.chip import POWER_UP_BYTE, Chip
from codegen.host.emulator.boards.registers import Register
from codegen.host.emulator.device import EmulatorError
from codegen.targets.catalog import BOARDS

CRYSTAL_HZ = 12e6
PAGE_TABLE, PAGE_TABLE_SIZE = 0x3000_4000, 0x4000
CONTROL = (15, 0, 0, 1, 0, 0, 0)
"""CP15 register c1, as Unicorn addresses it."""
CACHED_AND_ASYNCHRONOUS = 0xC000_1005


class S3c2410(Chip):
    board = BOARDS["s3c2410"]
    code_start = 0x3000_8000
    ram_start = 0x3100_0000
    send_depth = 1
    loader_pll = 0x000A_1031
    loader_control = 0x0000_107A
    """Instruction cache and alignment faults on, MMU off."""

    def add_registers(self) -> None:
        add = self.bus.add
        self._pll = add(Register("CLOCK_MPLLCON", 0x4C000004, self.loader_pll))
        # A loader may gate what it does not need, so the firmware is given nothing.
        clocks = add(Register("CLOCK_CLKCON", 0x4C00000C))
        self._dividers = add(Register("CLOCK_CLKDIVN", 0x4C000014, 3))
        add(Register("WATCHDOG_WTCON", 0x53000000))
        self._pins = add(Register("GPIO_GPHCON", 0x56000070, gate=(clocks, 13)))

        uart, gate = self.uart, (clocks, 10)
        self._format = add(Register("UART0_ULCON", 0x50000000, gate=gate))
        self._mode = add(Register("UART0_UCON", 0x50000004, gate=gate))
        self._fifo = add(Register("UART0_UFCON", 0x50000008, gate=gate))
        add(Register("UART0_UMCON", 0x5000000C, gate=gate))
        add(Register("UART0_UFSTAT", 0x50000018, read=uart.poll, gate=gate))
        add(Register("UART0_UTXH", 0x50000020, write=uart.put, gate=gate, size=1))
        add(Register("UART0_URXH", 0x50000024, read=uart.take, gate=gate, size=1))
        self._divisor = add(Register("UART0_UBRDIV", 0x50000028, gate=gate))

        gate = (clocks, 8)
        self._prescalers = add(Register("TIMER_TCFG0", 0x51000000, 0x0F00, gate=gate))
        self._timer_dividers = add(Register("TIMER_TCFG1", 0x51000004, gate=gate))
        self._timers = add(Register("TIMER_TCON", 0x51000008, write=self._write_timers, gate=gate))
        self._reloads: dict[int, Register] = {}
        self._loaded: set[int] = set()
        for n, seconds in ((1, lambda: uart.seconds), (3, self.counter_seconds)):
            self._reloads[n] = add(Register(f"TIMER_TCNTB{n}", 0x5100000C + 12 * n, gate=gate))
            count = partial(self._read_timer, n, seconds)
            add(Register(f"TIMER_TCNTO{n}", 0x51000014 + 12 * n, read=count, gate=gate))

    def power_up(self) -> int:
        self.cpu.mem_map(PAGE_TABLE, PAGE_TABLE_SIZE, DATA)
        self.cpu.mem_write(PAGE_TABLE, POWER_UP_BYTE * PAGE_TABLE_SIZE)
        self.cpu.reg_write(arm.UC_ARM_REG_CP_REG, (*CONTROL, self.loader_control))
        return self.code_start

    def baud(self) -> float:
        control = self.cpu.reg_read(arm.UC_ARM_REG_CP_REG, CONTROL)
        if control & CACHED_AND_ASYNCHRONOUS != CACHED_AND_ASYNCHRONOUS:
            raise EmulatorError("the MMU, a cache or the asynchronous bus mode is off")
        if self._pins.field(4, 4) != 0b1010:
            raise EmulatorError("the pins GPH2 and GPH3 are not given to UART0")
        if self._format.value != 3 or self._mode.value & 0x43F != 5 or not self._fifo.field(0):
            raise EmulatorError("UART0 is not set to 8N1, polled, from PCLK and with its FIFOs on")
        return self._bus_hz() / (16 * (self._divisor.field(0, 16) + 1))

    def _bus_hz(self) -> float:
        pll, dividers = self._pll, self._dividers
        core_hz = CRYSTAL_HZ * (pll.field(12, 8) + 8) / (pll.field(4, 6) + 2 << pll.field(0, 2))
        return core_hz / (1 << dividers.field(0) + dividers.field(1))

    def _write_timers(self, value: int) -> None:
        self._timers.value = value
        self._loaded |= {n for n in self._reloads if self._timers.field(4 * n + 5)}

    def _read_timer(self, n: int, seconds: Callable[[], float]) -> int:
        if n not in self._loaded or self._timers.field(4 * n + 4, 4) & 0b1011 != 0b1001:
            raise EmulatorError(f"timer {n} is read, but was not loaded and then set to repeat")
        prescaler = self._prescalers.field(0 if n < 2 else 8, 8) + 1
        hz = self._bus_hz() / prescaler / (2 << self._timer_dividers.field(4 * n, 2))
        reload = self._reloads[n].field(0, 16)
        return reload - int(seconds() * hz) % (reload + 1)
