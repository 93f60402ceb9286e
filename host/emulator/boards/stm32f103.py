"""The STM32F103: clock tree, port A and USART1."""

from codegen.host.emulator.boards.cortex_m3 import CortexM3
from codegen.host.emulator.boards.registers import Register
from codegen.host.emulator.device import EmulatorError
from codegen.targets.catalog import BOARDS

OSCILLATOR_HZ = 8e6
"""The internal oscillator and the crystal alike."""
CRYSTAL_READY, PLL_READY = 1 << 17, 1 << 25
FROM_PLL = 2


class Stm32f103(CortexM3):
    board = BOARDS["stm32f103"]
    code_start = 0x0800_0000
    ram_start = 0x2000_0000
    send_depth = 1
    has_crystal = True

    def add_registers(self) -> None:
        super().add_registers()
        add = self.bus.add
        self._control = add(Register("RCC_CR", 0x40021000, 0x83, read=self._read_control))
        self._clocks = add(Register("RCC_CFGR", 0x40021004, write=self._write_clocks))
        enable = add(Register("RCC_APB2ENR", 0x40021018))
        self._flash = add(Register("FLASH_ACR", 0x40022000, 0x30))
        self._pins = add(Register("GPIOA_CRH", 0x40010804, 0x44444444, gate=(enable, 2)))
        add(Register("GPIOA_BSRR", 0x40010810, gate=(enable, 2)))

        uart, gate = self.uart, (enable, 14)
        add(Register("USART1_SR", 0x40013800, read=lambda: 0xC0 | uart.poll() << 5, gate=gate))
        add(Register("USART1_DR", 0x40013804, read=uart.take, write=uart.put, gate=gate))
        self._divisor = add(Register("USART1_BRR", 0x40013808, gate=gate))
        self._format = add(Register("USART1_CR1", 0x4001380C, gate=gate))
        self._ready = 0

    def core_hz(self) -> float:
        clocks, hz = self._clocks, OSCILLATOR_HZ
        if clocks.field(0, 2) == FROM_PLL:
            halved = not clocks.field(16) or clocks.field(17)
            hz *= min(16, clocks.field(18, 4) + 2) / (2 if halved else 1)
        return hz / (2, 4, 8, 16, 64, 128, 256, 512)[clocks.field(4, 3)] if clocks.field(7) else hz

    def baud(self) -> float:
        if self._pins.field(4, 4) not in (0x9, 0xA, 0xB) or self._pins.field(8, 4) not in (4, 8):
            raise EmulatorError("the pins PA9 and PA10 are not given to USART1")
        if self._format.value != 0x200C:
            raise EmulatorError("USART1 is not on, both ways, at 8N1 and without interrupts")
        return self._bus_hz(11) / max(1, self._divisor.field(0, 16))

    def _bus_hz(self, prescaler_at: int) -> float:
        return self.core_hz() / (1 << max(0, self._clocks.field(prescaler_at, 3) - 3))

    def _read_control(self) -> int:
        """An oscillator is ready once the firmware has looked."""
        crystal = self.has_crystal and self._control.field(16)
        pll = self._control.field(24) and (crystal or not self._clocks.field(16))
        self._ready = CRYSTAL_READY * crystal | PLL_READY * pll
        return self._control.value & ~(CRYSTAL_READY | PLL_READY) | self._ready

    def _write_clocks(self, value: int) -> None:
        if self._control.field(24) and (value ^ self._clocks.value) & 0x3F0000:
            raise EmulatorError("the PLL is set up while it is on")
        source = value & 3
        if source and not self._ready & (PLL_READY if source == FROM_PLL else CRYSTAL_READY):
            raise EmulatorError("the core is switched to a clock before it is ready")
        self._clocks.value = value & ~0xC | source << 2
        mhz = self.core_hz() / 1e6
        if mhz > 72 or self._bus_hz(8) > 36e6:
            raise EmulatorError(
                f"the core at {mhz:g} MHz with APB1 at {self._bus_hz(8) / 1e6:g} MHz "
                "is outside the part's limits"
            )
        if mhz > 24 * (self._flash.field(0, 3) + 1):
            raise EmulatorError(f"too few flash wait states for {mhz:g} MHz")
