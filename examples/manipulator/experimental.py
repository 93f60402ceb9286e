"""Equation 7 with the experimental Jacobian. `--set kp=0.02` makes it the paper's PI form."""

from equation7 import equation7, experimental  # type: ignore[import-not-found]

from codegen.control import Controller


def control(c: Controller) -> None:
    equation7(c, experimental, ki=0.2)
