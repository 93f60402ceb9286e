"""Each part's GPIO, ADC, DAC and PWM."""

from typing import Protocol


class Pins(Protocol):
    def driven(self, pin: int) -> float | None:
        """A pin's mean level as a share of the supply, or None while nothing drives it."""

    def pwm_hz(self, pin: int) -> float: ...
