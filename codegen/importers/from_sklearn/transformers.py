"""The steps of a pipeline, and the inverses that undo a transformed target."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import compose, decomposition, feature_selection, impute, pipeline, preprocessing
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from codegen.arrays import Floats
from codegen.errors import InputError
from codegen.graph.build import clip, function, join
from codegen.graph.value import Value, as_value
from codegen.importers.translation import require_size

Line = tuple[Floats | float, Floats | float]
SCALERS: dict[type, Callable[[Any], Line]] = {
    preprocessing.StandardScaler: lambda s: (
        s.mean_ if s.with_mean else 0.0,
        s.scale_ if s.with_std else 1.0,
    ),
    preprocessing.RobustScaler: lambda s: (
        s.center_ if s.with_centering else 0.0,
        s.scale_ if s.with_scaling else 1.0,
    ),
    preprocessing.MinMaxScaler: lambda s: (-_wide(s.min_) / s.scale_, 1 / _wide(s.scale_)),
    preprocessing.MaxAbsScaler: lambda s: (0.0, s.scale_),
}
"""The centre and the width of each scaler, which gives (x - centre) / width."""
FUNCTIONS: dict[object, Callable[[Value], Value]] = {
    None: lambda x: x,
    np.exp: lambda x: function("exp", x).named("exp"),
    np.expm1: lambda x: function("exp", x).named("exp") - 1,
    np.log: lambda x: function("log", x).named("log"),
    np.log1p: lambda x: function("log", x + 1).named("log"),
    np.sqrt: lambda x: function("sqrt", x).named("sqrt"),
    np.square: lambda x: (x * x).named("square"),
    np.tanh: lambda x: function("tanh", x).named("tanh"),
}
SELECTORS = (
    "RFE",
    "RFECV",
    "SelectFromModel",
    "SelectKBest",
    "SelectPercentile",
    "VarianceThreshold",
)


def transform(step: Any, x: Value) -> Value:
    if step is None or step == "passthrough":
        return x
    if type(step) not in TRANSFORMERS:
        raise InputError(
            f"the step {type(step).__name__} is not supported: use steps that docs/importing.md "
            "lists, and not subclasses of them"
        )
    try:
        if not isinstance(step, pipeline.Pipeline):
            check_is_fitted(step)
    except NotFittedError as error:
        raise InputError(f"the {type(step).__name__} is not fitted: call fit() first") from error
    if getattr(step, "n_features_in_", x.size) != x.size:
        raise InputError(
            f"the {type(step).__name__} takes {step.n_features_in_} inputs, not {x.size}"
        )
    return TRANSFORMERS[type(step)](step, x)


def inverse_transform(step: Any, y: Value) -> Value:
    if type(step) in SCALERS:
        centre, width = SCALERS[type(step)](step)
        return y * width + centre
    if type(step) is preprocessing.FunctionTransformer:
        return _apply(step.inverse_func, step.inv_kw_args, y)
    if type(step) is decomposition.PCA:
        return as_value((y * _spreads(step)) @ step.components_ + step.mean_)
    if type(step) is pipeline.Pipeline:
        for _, inner in reversed(step.steps):
            y = y if inner in (None, "passthrough") else inverse_transform(inner, y)
        return y
    raise InputError(
        f"the target transformer {type(step).__name__} is not supported: "
        "use a scaler, PCA, or NumPy's log, log1p or sqrt"
    )


def _wide(numbers: Any) -> Floats:
    return np.asarray(numbers, dtype=float)


def _scale(step: Any, x: Value) -> Value:
    centre, width = SCALERS[type(step)](step)
    scaled = (x - centre) / width
    if getattr(step, "clip", False):
        return clip(scaled, *getattr(step, "feature_range", (-1, 1))).named("scaler")
    return scaled


def _apply(given: Any, arguments: Any, x: Value) -> Value:
    if given not in FUNCTIONS or arguments:
        raise InputError(
            f"the FunctionTransformer's {getattr(given, '__name__', given)} is not supported: "
            "use NumPy's exp, expm1, log, log1p, sqrt, square or tanh"
        )
    return FUNCTIONS[given](x)


def _spreads(step: Any) -> Floats | float:
    return np.sqrt(step.explained_variance_) if step.whiten else 1.0


def _project(step: Any, x: Value) -> Value:
    centre = step.mean_[np.newaxis] @ step.components_.T
    return as_value((x @ step.components_.T - centre[0]) / _spreads(step)).named("components")


def _polynomial(step: Any, x: Value) -> Value:
    """Each monomial is one product: a monomial of the degree below, times an input."""
    require_size(step.n_output_features_ * x.size, "the polynomial")
    terms = [tuple(np.repeat(np.arange(x.size), powers).tolist()) for powers in step.powers_]
    parts = [as_value([1.0]), x]
    place: dict[tuple[int, ...], int] = {(): 0} | {(i,): 1 + i for i in range(x.size)}
    for degree in range(2, max(map(len, terms)) + 1):
        level = sorted({term[:degree] for term in terms if len(term) >= degree})
        lower = join(parts).take([place[term[:-1]] for term in level])
        parts.append((lower * x.take([term[-1] for term in level])).named(f"degree{degree}"))
        place |= {term: len(place) + i for i, term in enumerate(level)}
    return join(parts).take([place[term] for term in terms])


def _impute(step: Any, x: Value) -> Value:
    """A NaN never reaches the model: the step reports it as an invalid input."""
    if step.add_indicator or step.missing_values == step.missing_values:
        raise InputError("a SimpleImputer must replace NaN and add no indicator")
    return x.take(np.flatnonzero(~np.isnan(step.statistics_)))


def _chain(steps: Any, x: Value) -> Value:
    for _, step in steps.steps:
        x = transform(step, x)
    return x


def _by_column(step: Any, x: Value) -> Value:
    columns, weights = step._transformer_to_input_indices, step.transformer_weights or {}
    return join(
        [
            transform(inner, x.take(columns[name])) * weights.get(name, 1.0)
            for name, inner, _ in step.transformers_
            if inner != "drop" and len(columns[name])
        ]
    )


TRANSFORMERS: dict[type, Callable[[Any, Value], Value]] = {
    **dict.fromkeys(SCALERS, _scale),
    **{
        getattr(feature_selection, name): lambda step, x: x.take(step.get_support(indices=True))
        for name in SELECTORS
    },
    compose.ColumnTransformer: _by_column,
    decomposition.PCA: _project,
    impute.SimpleImputer: _impute,
    pipeline.Pipeline: _chain,
    preprocessing.FunctionTransformer: lambda step, x: _apply(step.func, step.kw_args, x),
    preprocessing.PolynomialFeatures: _polynomial,
}
