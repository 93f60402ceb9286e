"""Equation 7 with the synthetic Jacobian. `--set kp=0.02` makes it the paper's PI form."""

from equation7 import equation7, synthetic  # type: ignore[import-not-found]

from codegen.control import Controller


def control(c: Controller) -> None:
    equation7(c, synthetic, ki=0.3)
