"""Gaussian process kernels. Types match exactly: Matern is a subclass of RBF."""

import math
from typing import Any

import numpy as np
from sklearn.gaussian_process import kernels

from codegen.arrays import Floats
from codegen.errors import InputError
from codegen.graph.build import function
from codegen.graph.kernels import rbf_sum, squared_distances
from codegen.graph.value import Value, as_value
from codegen.importers.support_vectors import kernel_sum

MATERN_POLYNOMIALS = {0.5: (0.0, 0.0), 1.5: (1.0, 0.0), 2.5: (1.0, 1 / 3)}
"""By nu, the a and b of (1 + a r + b r^2) exp(-r), where r is the distance times sqrt(2 nu)."""


def covariance_sum(kernel: Any, x: Value, centres: Floats, weights: Floats) -> Value:
    """The sum over i of weights[i] * kernel(x, centres[i])."""
    kind = type(kernel)
    if kind is kernels.Sum:
        first, second = (covariance_sum(k, x, centres, weights) for k in (kernel.k1, kernel.k2))
        return first + second
    if kind is kernels.Product:
        for factor, rest in ((kernel.k1, kernel.k2), (kernel.k2, kernel.k1)):
            if type(factor) is kernels.ConstantKernel:
                return covariance_sum(rest, x, centres, weights * factor.constant_value)
    if kind is kernels.WhiteKernel:
        return as_value(np.zeros(weights.shape[1]))
    if kind is kernels.ConstantKernel:
        return as_value(kernel.constant_value * weights.sum(axis=0))
    if kind is kernels.RBF or (kind is kernels.Matern and kernel.nu == math.inf):
        return rbf_sum(x, centres, np.ravel(kernel.length_scale), weights)
    base, degree = (
        (kernel.kernel, kernel.exponent) if kind is kernels.Exponentiation else (kernel, 1)
    )
    if type(base) is kernels.DotProduct:
        return kernel_sum(x, "poly", (1.0, base.sigma_0**2, degree), centres, weights)
    return (_covariances(kernel, x, centres).named("kernel") @ weights).named("kernel_sum")


def _covariances(kernel: Any, x: Value, centres: Floats) -> Value:
    """kernel(x, centres[i]) for each i."""

    def squares(factor: float) -> Value:
        return squared_distances(x, centres, np.ravel(kernel.length_scale), factor)

    kind = type(kernel)
    if kind is kernels.Sum or kind is kernels.Product:
        first, second = (_covariances(k, x, centres) for k in (kernel.k1, kernel.k2))
        return first + second if kind is kernels.Sum else first * second
    if kind is kernels.ConstantKernel or kind is kernels.WhiteKernel:
        return as_value(np.full(len(centres), getattr(kernel, "constant_value", 0.0)))
    if kind is kernels.DotProduct:
        return as_value(centres @ x + kernel.sigma_0**2)
    if kind is kernels.RBF:
        return function("exp", squares(-0.5))
    if kind is kernels.RationalQuadratic:
        return function("exp", function("log", 1 + squares(0.5 / kernel.alpha)) * -kernel.alpha)
    if kind is kernels.Matern and kernel.nu in MATERN_POLYNOMIALS:
        (a, b), square = MATERN_POLYNOMIALS[kernel.nu], squares(2 * kernel.nu)
        distance = function("sqrt", square).named("distance")
        decay = function("exp", -distance).named("decay")
        return (1 + a * distance + b * square) * decay if a else decay
    raise InputError(
        f"the kernel {kernel} is not supported: use RBF, Matern with nu 0.5, 1.5 or 2.5, "
        "RationalQuadratic, DotProduct, ConstantKernel and WhiteKernel, their sums and products"
    )
