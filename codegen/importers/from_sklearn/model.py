"""Translates a whole scikit-learn estimator."""

import sys
import warnings
from typing import Any

import numpy as np

from codegen.arrays import Floats
from codegen.errors import CheckError
from codegen.importers.from_sklearn.regressors import predict, require_fitted
from codegen.importers.translation import Translation, numbered, record, require_count


def translate_estimator(estimator: Any, count: int) -> Translation:
    require_fitted(estimator)
    first = _first_step(estimator)
    require_count(getattr(first, "n_features_in_", count), count)
    own_names = [str(name) for name in getattr(first, "feature_names_in_", ())]
    graph = record(lambda x: predict(estimator, x), count)

    def original(points: Floats) -> Floats:
        # A step that picks columns by name needs a frame, as it had when it was fitted.
        pandas = sys.modules.get("pandas")
        table = pandas.DataFrame(points, columns=own_names) if pandas and own_names else points
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "X does not have valid feature names")
            try:
                return np.reshape(np.asarray(estimator.predict(table)), (len(points), -1))
            except ValueError as error:
                raise CheckError(f"`predict` fails on points of the box: {error}") from error

    inputs = own_names or numbered("x", count)
    return Translation(graph, inputs, numbered("y", graph.size), original, bool(own_names))


def _first_step(estimator: Any) -> Any:
    """The part that saw the raw columns. A pipeline that opens with "passthrough" hides it."""
    if hasattr(estimator, "best_estimator_"):
        return _first_step(estimator.best_estimator_)
    steps = [
        step for _, step in getattr(estimator, "steps", ()) if step not in (None, "passthrough")
    ]
    return _first_step(steps[0]) if steps else estimator
