"""Training on arrays, with the signals declared from the data."""

import numpy as np

from codegen.graph.system import Result, Variable
from codegen.models.settings import ModelSettings
from codegen.models.train import train_model


def train(x, y, seed=0, tolerance=None, progress=None, **keys):
    x, y = (np.asarray(rows, float).reshape(len(rows), -1) for rows in (x, y))
    variables = [Variable(name=f"x{i}", low=c.min(), high=c.max()) for i, c in enumerate(x.T)]
    results = [Result(name=f"y{k}", tolerance=tolerance) for k in range(y.shape[1])]
    return train_model(ModelSettings(**keys), x, y, variables, results, seed, progress)


def predict(trained, x):
    return trained.system.run(np.asarray(x, float).reshape(len(x), -1)).outputs


def plant_data(rows, seed=0):
    """Temperature, pressure and flow, whose scales are eight orders of magnitude apart."""
    x = np.random.default_rng(seed).uniform([273, 9e4, 0], [373, 5e5, 2e-3], (rows, 3))
    return x, 20 + 5 * np.sin((x[:, :1] - 273) / 30) + x[:, 1:2] / 1e5 + 1500 * x[:, 2:]
