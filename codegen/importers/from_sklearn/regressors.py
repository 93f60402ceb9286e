"""Each regressor's `predict` as a graph. Types match exactly, since a subclass may differ."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import (
    compose,
    cross_decomposition,
    ensemble,
    gaussian_process,
    kernel_ridge,
    linear_model,
    model_selection,
    multioutput,
    neural_network,
    pipeline,
    svm,
)
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection._search_successive_halving import (
    HalvingGridSearchCV,
    HalvingRandomSearchCV,
)
from sklearn.utils.validation import check_is_fitted

from codegen.arrays import Floats
from codegen.errors import InputError
from codegen.graph.build import function, join
from codegen.graph.value import Value, as_value
from codegen.importers.from_sklearn.covariances import covariance_sum
from codegen.importers.from_sklearn.transformers import inverse_transform, transform
from codegen.importers.support_vectors import kernel_sum
from codegen.importers.translation import require_size

LINEAR = (
    *("ARDRegression", "BayesianRidge", "ElasticNet", "ElasticNetCV", "HuberRegressor", "Lars"),
    *("LarsCV", "Lasso", "LassoCV", "LassoLars", "LassoLarsCV", "LassoLarsIC", "LinearRegression"),
    *("MultiTaskElasticNet", "MultiTaskElasticNetCV", "MultiTaskLasso", "MultiTaskLassoCV"),
    *("OrthogonalMatchingPursuit", "OrthogonalMatchingPursuitCV", "QuantileRegressor", "Ridge"),
    *("RidgeCV", "SGDRegressor", "TheilSenRegressor"),
)
ACTIVATIONS = {"logistic": "sigmoid"}


def require_fitted(estimator: Any) -> None:
    name = type(estimator).__name__
    if isinstance(estimator, BaseEstimator) and is_classifier(estimator):
        raise InputError(f"this {name} is a classifier: only regression models are supported")
    if type(estimator) not in REGRESSORS:
        raise InputError(
            f"the estimator {name} is not supported: use one that docs/importing.md lists, "
            "and not a subclass of it"
        )
    try:
        is_process = isinstance(estimator, gaussian_process.GaussianProcessRegressor)
        check_is_fitted(estimator, "alpha_" if is_process else None)
    except NotFittedError as error:
        raise InputError(f"the {name} is not fitted: call fit() first") from error


def predict(estimator: Any, x: Value) -> Value:
    require_fitted(estimator)
    return REGRESSORS[type(estimator)](estimator, x).reshape(-1)


def _dense(array: Any) -> Floats:
    require_size(int(np.prod(array.shape)), "the model")
    return np.asarray(array.toarray() if hasattr(array, "toarray") else array, dtype=float)


def _network(model: Any, x: Value) -> Value:
    require_size(sum(weights.size for weights in model.coefs_), "the model")
    for i, (weights, bias) in enumerate(zip(model.coefs_, model.intercepts_, strict=True), 1):
        x = (x @ weights + bias).named(f"layer{i}")
        name = model.out_activation_ if i == len(model.coefs_) else model.activation
        if (name := ACTIVATIONS.get(name, name)) != "identity":
            x = function(name, x).named(f"{name}{i}")
    return x


def _linear(model: Any, x: Value) -> Value:
    return as_value(x @ np.atleast_2d(_dense(model.coef_)).T + model.intercept_).named("layer1")


def _log_linear(model: Any, x: Value) -> Value:
    link = getattr(model, "link", "log")
    is_linear = link == "identity" or (link == "auto" and model.power <= 0)
    return _linear(model, x) if is_linear else function("exp", _linear(model, x)).named("exp1")


def _partial_least_squares(model: Any, x: Value) -> Value:
    return _linear(model, x - model._x_mean)


def _support_vectors(model: Any, x: Value) -> Value:
    """`_gamma` is the fitted value; `gamma` may be the setting "scale" or "auto"."""
    settings = model._gamma, model.coef0, model.degree
    vectors, weights = _dense(model.support_vectors_), _dense(model.dual_coef_).T
    return kernel_sum(x, model.kernel, settings, vectors, weights) + _dense(model.intercept_)


def _kernel_ridge(model: Any, x: Value) -> Value:
    vectors = _dense(model.X_fit_)
    weights = _dense(model.dual_coef_).reshape(len(vectors), -1)
    if isinstance(model.kernel, gaussian_process.kernels.Kernel) and not model.kernel_params:
        return covariance_sum(model.kernel, x, vectors, weights)
    settings = 1 / x.size if model.gamma is None else model.gamma, model.coef0, model.degree
    return kernel_sum(x, model.kernel, settings, vectors, weights)


def _process(model: Any, x: Value) -> Value:
    centres = _dense(model.X_train_)
    weights = _dense(model.alpha_).reshape(len(centres), -1) * np.ravel(model._y_train_std)
    return covariance_sum(model.kernel_, x, centres, weights) + np.ravel(model._y_train_mean)


def _pipeline(model: Any, x: Value) -> Value:
    for _, step in model.steps[:-1]:
        x = transform(step, x)
    return predict(model.steps[-1][1], x)


def _vote(model: Any, x: Value) -> Value:
    shares = np.ones(len(model.estimators)) if model.weights is None else np.array(model.weights)
    shares = shares[[member != "drop" for _, member in model.estimators]]
    return as_value(_each(model, x) @ (shares / shares.sum()))


def _each(model: Any, x: Value) -> Value:
    return join([predict(member, x) for member in model.estimators_])


def _best(search: Any, x: Value) -> Value:
    if not search.refit:
        raise InputError("the search kept no model: fit it with refit=True")
    return predict(search.best_estimator_, x)


REGRESSORS: dict[type, Callable[[Any, Value], Value]] = {
    **{getattr(linear_model, name): _linear for name in LINEAR},
    compose.TransformedTargetRegressor: lambda model, x: inverse_transform(
        model.transformer_, predict(model.regressor_, x)
    ),
    cross_decomposition.PLSRegression: _partial_least_squares,
    ensemble.VotingRegressor: _vote,
    gaussian_process.GaussianProcessRegressor: _process,
    kernel_ridge.KernelRidge: _kernel_ridge,
    linear_model.GammaRegressor: _log_linear,
    linear_model.PoissonRegressor: _log_linear,
    linear_model.RANSACRegressor: lambda model, x: predict(model.estimator_, x),
    linear_model.TweedieRegressor: _log_linear,
    model_selection.GridSearchCV: _best,
    model_selection.RandomizedSearchCV: _best,
    # The halving searches are experimental: this names them without switching them on.
    **dict.fromkeys((HalvingGridSearchCV, HalvingRandomSearchCV), _best),
    multioutput.MultiOutputRegressor: _each,
    neural_network.MLPRegressor: _network,
    pipeline.Pipeline: _pipeline,
    svm.LinearSVR: _linear,
    svm.NuSVR: _support_vectors,
    svm.SVR: _support_vectors,
}
