"""Kernel machines as graphs, in the forms that are cheapest in integers."""

import itertools
import math

import numpy as np

from codegen.arrays import Floats
from codegen.graph.build import clip, function, join
from codegen.graph.value import Value, as_value

VANISHING = -40.0
LARGEST_CANCELLING = 1e4
"""Beyond this, 32 bits cannot hold an exponent's terms, and each difference is squared instead."""


def squared_distances(
    x: Value, centres: Floats, lengths: Floats | float = 1.0, factor: float = 1.0
) -> Value:
    """factor * |(x - centres[i]) / lengths|^2 for each i.

    A negative factor is for an exponential, so a result below `VANISHING` may be given as any such.
    """
    # |z - c|^2 = |z|^2 - 2 z.c + |c|^2 leaves one product per centre and input. Taking z from the
    # middle of the centres keeps those terms small.
    middle = (centres.min(axis=0) + centres.max(axis=0)) / 2
    z, c = ((x - middle) / lengths).named("scaled"), (centres - middle) / lengths
    if -factor * (c * c).sum(axis=1).max() > LARGEST_CANCELLING:
        reach = math.sqrt(VANISHING / factor)
        offsets = clip((z - c).named("offsets"), -reach, reach)
        return (factor * (offsets * offsets).named("squares").sum(axis=1)).named("distances")
    radius = (z * z).named("squares").sum().named("radius")
    distances = factor * (radius - 2 * c @ z + (c * c).sum(axis=1))
    # The clip changes no real value. It tells the quantiser what intervals cannot see.
    return clip(distances.named("distances"), *((0.0, np.inf) if factor > 0 else (-np.inf, 0.0)))


def rbf_sum(x: Value, centres: Floats, lengths: Floats | float, coefficients: Floats) -> Value:
    """The sum over i of coefficients[i] * exp(-|(x - centres[i]) / lengths|^2 / 2).

    `coefficients` has a row per centre and a column per output.
    """
    if not len(centres):
        return as_value(np.zeros(coefficients.shape[1]))
    kernel = function("exp", squared_distances(x, centres, lengths, -0.5)).named("kernel")
    return (kernel @ coefficients).named("kernel_sum")


def polynomial_sum(
    x: Value,
    vectors: Floats,
    gamma: float,
    constant: float,
    degree: int,
    coefficients: Floats,
) -> Value:
    """The sum over i of coefficients[i] * (gamma * x.vectors[i] + constant)^degree.

    It is expanded into its polynomial where that has fewer terms than the vectors have elements.
    """
    if not len(vectors):
        return as_value(np.zeros(coefficients.shape[1]))
    if degree > 1 and math.comb(x.size + degree, degree) > vectors.size + len(vectors):
        kernel = (gamma * vectors @ x + constant).named("products") ** degree
        return (kernel.named("kernel") @ coefficients).named("kernel_sum")

    def coefficient(term: tuple[int, ...]) -> Floats:
        powers = [*np.bincount(term, minlength=1), degree - len(term)] if term else [degree]
        ways = math.factorial(degree) / math.prod(math.factorial(power) for power in powers)
        factors = np.prod(gamma * vectors[:, list(term)], axis=1)
        weights: Floats = ways * constant ** (degree - len(term)) * (factors @ coefficients)
        return weights

    terms = [
        list(itertools.combinations_with_replacement(range(x.size), order))
        for order in range(degree + 1)
    ]
    total = as_value(coefficient(()))
    monomials, parts, weights = x, [], []
    for order in range(1, degree + 1):
        if order > 1:
            place = {term: i for i, term in enumerate(terms[order - 1])}
            lower = monomials.take([place[term[:-1]] for term in terms[order]])
            monomials = (lower * x.take([term[-1] for term in terms[order]])).named(
                f"degree{order}"
            )
        parts.append(monomials)
        weights += [coefficient(term) for term in terms[order]]
    return (join(parts) @ np.array(weights) + total).named("polynomial") if parts else total
