"""Each board's pins, and what the firmware can do with them.

A pin's number is 32 x port + bit, as the drivers take it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

SUPPLY_VOLTS = 3.3
"""Also the reference of every ADC and DAC."""
DAC_BITS = 10
PWM_MOST_COUNTS = 0xFFFF


@dataclass(frozen=True)
class Pinout:
    digital: Mapping[str, int]
    adc: Mapping[int, int]
    """The channel of each pin that has one, as is `pwm`."""
    adc_bits: int
    pwm: Mapping[int, int]
    pwm_clock_hz: int
    pwm_dividers: tuple[int, ...]
    can: tuple[str, ...]
    """The pins that a CANopen drive takes."""
    reserved: Mapping[str, str]
    """What each pin that cannot be bound is kept for."""
    dac: tuple[int, ...] = ()
    other_names: Mapping[str, int] = field(default_factory=dict)
    external_can: bool = False

    @property
    def numbers(self) -> dict[str, int]:
        return {**self.other_names, **self.digital}


def _port(prefix: str, port: int, *bits: int) -> dict[str, int]:
    return {f"{prefix}{bit}": 32 * port + bit for bit in bits}


def _lpc1768() -> Pinout:
    pins = _port("P0.", 0, 0, 1, *range(4, 12), *range(15, 19), *range(23, 27))
    pins |= _port("P1.", 1, 18, 20, 21, 23, 30, 31) | _port("P2.", 2, *range(6))
    from_p5 = "0.9 0.8 0.7 0.6 0.0 0.1 0.18 0.17 0.15 0.16 0.23 0.24 0.25 0.26 1.30 1.31"
    from_p21 = "2.5 2.4 2.3 2.2 2.1 2.0 0.11 0.10 0.5 0.4"
    mbed = {f"p{i}": pins[f"P{pin}"] for i, pin in enumerate(f"{from_p5} {from_p21}".split(), 5)}
    mbed |= {f"LED{i}": pins[f"P1.{bit}"] for i, bit in enumerate((18, 20, 21, 23), 1)}
    return Pinout(
        digital=pins,
        other_names=mbed,
        adc={mbed[f"p{15 + channel}"]: channel for channel in range(6)},
        adc_bits=12,
        dac=(mbed["p18"],),
        pwm={pins[f"P2.{bit}"]: bit + 1 for bit in range(6)},
        pwm_clock_hz=24_000_000,
        pwm_dividers=tuple(range(1, 257)),
        can=("p9", "p10"),
        reserved=dict.fromkeys(("P0.2", "P0.3"), "the link"),
    )


def _stm32f103() -> Pinout:
    pins = _port("PA", 0, *range(9), 11, 12) | _port("PB", 1, 0, 1, *range(5, 16))
    pins |= _port("PC", 2, 13)
    analog = [*(f"PA{bit}" for bit in range(8)), "PB0", "PB1"]
    timers = {2: "PA0 PA1 PA2 PA3", 3: "PA6 PA7 PB0 PB1", 4: "PB6 PB7 PB8 PB9"}
    return Pinout(
        digital=pins,
        adc={pins[name]: channel for channel, name in enumerate(analog)},
        adc_bits=12,
        pwm={
            pins[name]: 4 * timer + i
            for timer, names in timers.items()
            for i, name in enumerate(names.split())
        },
        pwm_clock_hz=72_000_000,
        pwm_dividers=tuple(range(1, 257)),
        can=("PB8", "PB9"),
        reserved={
            **dict.fromkeys(("PA9", "PA10"), "the link"),
            **dict.fromkeys(("PA13", "PA14", "PA15", "PB3", "PB4"), "the debug port"),
            "PB2": "the boot jumper",
        },
    )


def _s3c2410() -> Pinout:
    pins: dict[str, int] = {}
    for port, width in enumerate((11, 16, 16, 14, 8, 16), 1):
        pins |= _port(f"GP{'ABCDEFG'[port]}", port, *range(width))
    pins |= _port("GPH", 7, 0, 1, *range(4, 11))
    return Pinout(
        digital=pins,
        other_names=_port(
            "AIN", 0, *range(8)
        ),  # Port A is the memory bus, so its numbers are free.
        adc={channel: channel for channel in range(8)},
        adc_bits=10,
        pwm={pins["GPB2"]: 2},
        pwm_clock_hz=25_350_000,
        pwm_dividers=(1, 2, 4, 8),
        can=("GPE11", "GPE12", "GPE13"),
        external_can=True,
        reserved=dict.fromkeys(("GPH2", "GPH3"), "the link"),
    )


PINOUTS = {"lpc1768": _lpc1768(), "stm32f103": _stm32f103(), "s3c2410": _s3c2410()}
