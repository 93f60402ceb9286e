"""The ranges of a recurrent model's states: proved where they can be, and otherwise simulated."""

import numpy as np

from codegen.arrays import Floats
from codegen.errors import InputError
from codegen.graph.evaluate import evaluate
from codegen.graph.system import Variable
from codegen.importers.translation import Translation

RUNS, STEPS = 96, 1024
MARGIN = 2.0
RUNAWAY = 1e6


def state_variables(model: Translation, low: Floats, high: Floats, rows: Floats) -> list[Variable]:
    peaks = np.abs([memory.initial for memory in model.memory])
    if any(memory.bound is None for memory in model.memory):
        peaks = np.maximum(peaks, _simulated_peaks(model, _excitation(low, high, rows)))
    variables = []
    for memory, peak in zip(model.memory, peaks, strict=True):
        if not peak < RUNAWAY:
            raise InputError(
                f"the state {memory.name!r} grows without limit for inputs in the box: "
                "narrow the input ranges, or use a GRU, an LSTM or a tanh RNN"
            )
        bound = max(memory.bound, abs(memory.initial)) if memory.bound else max(1, MARGIN * peak)
        variables.append(Variable(name=memory.name, low=-bound, high=bound, default=memory.initial))
    return variables


def _excitation(low: Floats, high: Floats, rows: Floats) -> Floats:
    """Inputs by step and run: the user's rows, then levels held for 1 step up to a whole run."""
    random = np.random.default_rng(0)
    levels = random.random((STEPS, RUNS, len(low)))
    levels[:, ::2] = levels[:, ::2].round()
    holds = np.minimum(np.geomspace(1, STEPS**1.5, RUNS).astype(int), STEPS)
    held = levels[np.arange(STEPS)[:, np.newaxis] // holds, np.arange(RUNS)]
    pieces = np.resize(rows, (-(-len(rows) // STEPS), STEPS, len(low)))[:RUNS].swapaxes(0, 1)
    return np.concatenate([np.clip(pieces, low, high), low + held * (high - low)], axis=1)


def _simulated_peaks(model: Translation, excitation: Floats) -> Floats:
    state = np.tile([memory.initial for memory in model.memory], (excitation.shape[1], 1))
    peaks: Floats = np.zeros(len(model.memory))
    with np.errstate(all="ignore"):
        for inputs in excitation:
            state = evaluate(model.graph, np.hstack([inputs, state]))[:, len(model.outputs) :]
            peaks = np.maximum(peaks, np.abs(state).max(axis=0))
    return peaks
