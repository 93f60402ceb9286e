"""Support vector regression with libsvm's four kernels, as scikit-learn and ONNX both hold it."""

import math

import numpy as np

from codegen.arrays import Floats
from codegen.errors import InputError
from codegen.graph.build import function
from codegen.graph.kernels import polynomial_sum, rbf_sum
from codegen.graph.value import Value, as_value

MAX_DEGREE = 16


def kernel_sum(
    x: Value,
    kernel: str,
    settings: tuple[float, float, float],
    vectors: Floats,
    coefficients: Floats,
) -> Value:
    """`settings` are gamma, coef0 and the degree. `coefficients` has a column per output."""
    gamma, constant, degree = settings
    if not len(vectors):
        return as_value(np.zeros(coefficients.shape[1]))
    match kernel:
        case "linear":
            return (x @ (vectors.T @ coefficients)).named("kernel_sum")
        case "rbf" if gamma == 0:
            return as_value(coefficients.sum(axis=0))
        case "rbf":
            return rbf_sum(x, vectors, 1 / math.sqrt(2 * gamma), coefficients)
        case "poly" | "polynomial":
            if degree not in range(MAX_DEGREE + 1):
                raise InputError(f"the degree {degree:g} is not a whole number up to {MAX_DEGREE}")
            return polynomial_sum(x, vectors, gamma, constant, int(degree), coefficients)
        case "sigmoid":
            products = (gamma * vectors @ x + constant).named("products")
            return (function("tanh", products).named("kernel") @ coefficients).named("kernel_sum")
    raise InputError(f"the kernel {kernel!r} is not supported: use linear, poly, rbf or sigmoid")
