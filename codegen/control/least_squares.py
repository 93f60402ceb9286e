"""The damped least-squares solve."""

import numpy as np

from codegen.errors import InputError
from codegen.graph.build import concatenate, join
from codegen.graph.value import Operand, Value, as_value


def damped_least_squares(matrix: Operand, error: Operand, damping: Operand) -> Value:
    """The x that minimises |matrix @ x - error|^2 + damping^2 |x|^2, which is J'(JJ' + d^2 I)^-1 e.

    |x| is at most |error| / (2 damping), however singular the matrix. The damping must not reach 0.
    """
    rows, error = as_value(matrix), join([error])
    if rows.ndim != 2 or len(rows) != error.size:
        raise InputError(f"a matrix of shape {rows.shape} does not fit {error.size} errors")
    if not isinstance(damping, Value) and not np.all(np.asarray(damping) > 0):
        raise InputError(f"the damping must be above 0, not {damping}")
    damping, width = as_value(damping).reshape(), rows.shape[1]
    floor = damping * damping
    # x is the start of the shortest z with [J, dI] z = e. Gram-Schmidt on those rows finds it with
    # half the bits that JJ' would need, and each divisor is a sum of squares plus d^2.
    solution = as_value(np.zeros(width))
    while True:
        row = rows[0]
        square = ((row * row).sum() + floor).named("solve_square")
        solution += row[:width] * (error[0] / square).named("solve_share")
        if len(rows) == 1:
            return solution.named("solve")
        overlaps = ((rows[1:] @ row) / square).named("solve_overlap")
        taken = overlaps[:, np.newaxis] * join([row, damping, error[0]])
        rows = concatenate([rows[1:] - taken[:, :-2], -taken[:, -2:-1]], axis=1)
        error = error[1:] - taken[:, -1]
